import { expect, it } from "vitest";
import { describeLab, lab, waitFor } from "../support/lab";
import { leaks } from "../support/outside";
import { BASE, auditRecords, destroy, fromPeer, healthy, hiveforge, onGuest, scratch, up } from "../support/tenants";
import { expire, fallback, filesWith, ordersDuring, renew, serialOf, withCertificates } from "./wildcard-support";

const APP = `ways.${BASE}`;
const TEAM = `team-7.${APP}`;

describeLab("a tenant on Debian 12 that changes how it gets its certificates", () => {
  const token = () => lab().env.HIVEFORGE_LAB_WILDCARD_TOKEN!;
  const spec = (tls: object) => ({ name: "Ways", servers: [{ role: "app", image: "linode/debian12" }], tls });
  const withToken = () => spec({ cloudflareToken: token() });
  let address: string;

  it("gets the wildcard with a token that root alone can read, though the CA is busy", async () => {
    const busy = await lab().addFault({ service: "acme", effect: "throttle", status: 503, times: 1 });
    const result = await healthy(withToken());
    expect(await lab().faultHits(busy)).toBe(1);
    address = result.servers[0]!.address!;
    expect(result.warnings).toEqual([]);
    expect(await serialOf(TEAM)).toBe(await serialOf(APP));
    expect(await filesWith(address, token())).toEqual(["/etc/forge/cloudflare.ini 600 root:root"]);
    const journal = await onGuest(address, "journalctl --no-pager");
    expect(leaks([token()], { journal, log: JSON.stringify(auditRecords("ways")) })).toEqual([]);
  });

  it("has a backup that lacks nothing, though Caddy has no certificate of its own", async () => {
    const { code, stdout } = await hiveforge(["backup", "ways", "--repo", scratch()]);
    expect(code, stdout).toBe(0);
    expect(stdout).toContain("wildcard certificate");
    expect(stdout).not.toContain("Left out");
  });

  it("gives the token up for a delegation, and renews at the second CA when the first is at its limit", async () => {
    const change = () => healthy(spec({ wildcard: true, fallback: fallback() }));
    expect(await ordersDuring(() => withCertificates([APP, TEAM], change))).toEqual({ first: 1, second: 0 });
    expect(await filesWith(address, token())).toEqual([]);
    const before = await serialOf(TEAM);
    expect(await ordersDuring(() => renew(address), { isFirstAtLimit: true })).toEqual({ first: 1, second: 1 });
    expect(await serialOf(TEAM)).not.toBe(before);
    const { code, stdout } = await hiveforge(["check", "ways"]);
    expect(code, stdout).toBe(0);
  });

  it("names a program that has port 53, and does not open the firewall to it", async () => {
    const output = await onGuest(
      address,
      `systemd-run -q -p Type=exec --unit squatter python3 -m http.server -b ${address} 53
      until [[ $(ss -Hltn src ${address}:53) ]]; do sleep 0.1; done
      ! forge-order-wildcard; iptables -S INPUT; systemctl stop squatter`,
    );
    expect(output).toMatch(/"python3"[^]*Free that port/);
    expect(output).not.toMatch(/dport 53 /);
  });

  it("takes a token again", async () => {
    const change = () => withCertificates([APP, TEAM], () => healthy(withToken()));
    expect(await ordersDuring(change)).toEqual({ first: 1, second: 0 });
    expect(await filesWith(address, lab().env.HIVEFORGE_LAB_FALLBACK_HMAC_KEY!)).toEqual([]);
  });

  it("leaves the last good Caddyfile serving when Caddy refuses the new one", async () => {
    const caddyfile = await onGuest(address, "cat /etc/caddy/Caddyfile");
    await onGuest(
      address,
      `printf '#!/bin/sh\\n[ "$1" != validate ] || { echo refused by this Caddy; exit 1; }\\nexec /usr/bin/caddy "$@"\\n' >/usr/local/bin/caddy; chmod +x /usr/local/bin/caddy`,
    );
    const { result } = await up({ ...withToken(), adminEmail: `security@${BASE}` });
    await onGuest(address, "rm /usr/local/bin/caddy");
    expect(result).toMatchObject({
      status: "FAILED",
      error: { phase: "tls", output: expect.stringContaining("refused by this Caddy") },
    });
    expect(await onGuest(address, "systemctl restart caddy; cat /etc/caddy/Caddyfile")).toBe(caddyfile);
    await serialOf(TEAM);
  });

  it("keeps the wildcard, and says why, when one CA is at its limit and the other refuses the binding", async () => {
    const wrong = { ...fallback(), hmacKey: "A".repeat(64) };
    const change = async () => {
      const { result } = await up(spec({ fallback: wrong }));
      expect(result.error).toMatchObject({ phase: "tls", retryAt: expect.any(String) });
      expect(result.error!.output).toMatch(/tls\.fallback gave no certificate[^]*rateLimited[^]*binding/i);
    };
    await ordersDuring(() => withCertificates([APP, TEAM], change), { isFirstAtLimit: true });
    await serialOf(TEAM);
  });

  it("drops the wildcard with its token", async () => {
    await withCertificates([APP], () => healthy(spec({ fallback: fallback() })));
    expect((await fromPeer(`https://${TEAM}/`)).code).not.toBe(0);
    expect(await filesWith(address, token())).toEqual([]);
  });

  it("has Caddy renew at the second CA when the first is at its limit", async () => {
    const before = await serialOf(APP);
    const renewal = async () => {
      await onGuest(
        address,
        `cd /var/lib/caddy/.local/share/caddy/certificates/*/${APP}
        ${expire(`${APP}.crt`, `${APP}.key`, APP)}; systemctl restart caddy`,
      );
      await waitFor("the renewal", 60, async () => (await fromPeer(`https://${APP}/`)).code === 0);
    };
    expect(await ordersDuring(renewal, { isFirstAtLimit: true })).toEqual({ first: 1, second: 1 });
    expect(await serialOf(APP)).not.toBe(before);
    await destroy("ways");
  });
});
