import { expect, it } from "vitest";
import { describeLab, lab, waitFor } from "../support/lab";
import { leaks } from "../support/outside";
import { BASE, auditRecords, destroy, fromPeer, healthy, onGuest, up } from "../support/tenants";

const TEAM = `https://team-7.wild.${BASE}/`;
const servedSerial = async () =>
  /Serial Number: ?(\S+)/.exec((await fromPeer("-fo", "/dev/null", "-w", "%{certs}", TEAM)).stdout)?.[1];

describeLab("the wildcard certificate", () => {
  const spec = () => ({
    name: "Wild",
    servers: [{ role: "app" }],
    tls: { cloudflareToken: lab().env.HIVEFORGE_LAB_WILDCARD_TOKEN! },
  });
  let address: string;

  it("is issued by DNS-01 and trusted for any name, with the token readable by root alone, though the CA is busy", async () => {
    // A bad day for a first run. certbot's first order is refused, and so is each try that Caddy makes at once.
    const busy = { service: "acme", effect: "throttle", status: 503 } as const;
    const faults = [
      await lab().addFault({ ...busy, body: '"\\*\\.wild', times: 1 }),
      await lab().addFault({ ...busy, body: '"wild', times: 6 }),
    ];
    const hubLimit = await lab().addFault({ service: "images", path: "^registry-1.docker.io/", effect: "throttle" });
    const result = await healthy(spec());
    await lab().clearFault(hubLimit);
    expect(await Promise.all(faults.map((fault) => lab().faultHits(fault)))).toEqual([1, 6]);
    address = result.servers[0]!.address!;
    expect(result.warnings).toEqual([]);
    expect((await fromPeer("-f", TEAM)).code).toBe(0);
    const token = spec().tls.cloudflareToken;
    expect(
      await onGuest(
        address,
        `grep -rlF -- ${token} /etc /opt /var/log /var/lib/caddy /run/forge | xargs stat -c '%a %U'`,
      ),
    ).toBe("600 root");
    expect(
      leaks([token], {
        journal: await onGuest(address, "journalctl --no-pager"),
        log: JSON.stringify(auditRecords("wild")),
      }),
    ).toEqual([]);
  });

  it("is renewed by certbot's own timer, and a client sees the new one", async () => {
    const before = await servedSerial();
    expect(before).toBeDefined();
    expect(await onGuest(address, "systemctl is-active certbot.timer")).toBe("active");
    // Makes it due, and spares the random wait that spreads real renewals out.
    await onGuest(
      address,
      `sed -i '1i renew_before_expiry = 99 years' /etc/letsencrypt/renewal/*.conf
      echo 'no-random-sleep-on-renew = true' >>/etc/letsencrypt/cli.ini; systemctl start certbot.service`,
    );
    expect(
      await waitFor(
        "the renewed certificate",
        30,
        async () => await servedSerial().then((serial) => serial !== before && serial),
      ),
    ).toBeTruthy();
  });

  it("leaves the last good Caddyfile serving when Caddy refuses the new one", async () => {
    const caddyfile = await onGuest(address, "cat /etc/caddy/Caddyfile");
    await onGuest(
      address,
      `printf '#!/bin/sh\\n[ "$1" != validate ] || { echo refused by this Caddy; exit 1; }\\nexec /usr/bin/caddy "$@"\\n' >/usr/local/bin/caddy; chmod +x /usr/local/bin/caddy`,
    );
    const { result } = await up({ ...spec(), adminEmail: `security@${BASE}` });
    await onGuest(address, "rm /usr/local/bin/caddy");
    expect(result).toMatchObject({
      status: "FAILED",
      error: { phase: "tls", output: expect.stringContaining("refused by this Caddy") },
    });
    expect(await onGuest(address, "systemctl restart caddy; cat /etc/caddy/Caddyfile")).toBe(caddyfile);
    expect((await fromPeer("-f", TEAM)).code).toBe(0);
  });

  it("goes, with its token, when it is turned off", async () => {
    await healthy({ ...spec(), tls: {} });
    expect((await fromPeer("-f", TEAM)).code).not.toBe(0);
    expect(await onGuest(address, `grep -rlF -- ${spec().tls.cloudflareToken} /etc || true`)).toBe("");
    await destroy("wild");
  });
});
