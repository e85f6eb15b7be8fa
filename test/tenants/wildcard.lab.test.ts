import { afterAll, expect, it } from "vitest";
import { describeLab, lab } from "../support/lab";
import { leaks } from "../support/outside";
import {
  BASE,
  NOTHING,
  auditRecords,
  destroy,
  fromPeer,
  healthy,
  hiveforge,
  inClouds,
  onGuest,
} from "../support/tenants";
import { RUN_TIMER, fallback, filesWith, ordersDuring, renew, serialOf, withCertificates } from "./wildcard-support";

const APP = `wild.${BASE}`;
const NAMES = [APP, `registry.${APP}`, `team-7.${APP}`];
const serials = async () => [...new Set(await Promise.all(NAMES.map(serialOf)))];

describeLab("the wildcard without a token, and a second CA", () => {
  const spec = (wildcard: boolean) => ({ name: "Wild", tls: { wildcard, fallback: fallback() } });
  let address: string;
  let printed: string;
  afterAll(() => hiveforge(["destroy", "wild", "--yes"]));

  it("is one certificate for the app, the registry and any name, from the second CA while the first is at its limit", async () => {
    const hubLimit = await lab().addFault({ service: "images", path: "^registry-1.docker.io/", effect: "throttle" });
    const provision = async () => {
      const result = await healthy(spec(true));
      expect(result.warnings).toEqual([]);
      [address, printed] = [result.servers[0]!.address!, JSON.stringify(result)];
    };
    expect(await ordersDuring(provision, { isFirstAtLimit: true })).toEqual({ first: 1, second: 1 });
    await lab().clearFault(hubLimit);
    expect(await serials()).toHaveLength(1);
  });

  it("leaves port 53 closed, and the binding's key to root and Caddy", async () => {
    const port = `ss -Hlntu 'sport = 53' | grep -v ' 127\\.' || :; { iptables -S INPUT; ip6tables -S INPUT; } | grep -w 'dport 53' || :`;
    expect(await onGuest(address, port)).toBe("");
    const key = lab().env.HIVEFORGE_LAB_FALLBACK_HMAC_KEY!;
    expect(await filesWith(address, key)).toEqual([
      "/etc/caddy/fallback.caddyfile 640 root:caddy",
      "/etc/forge/fallback.ini 600 root:root",
      "/var/lib/caddy/.config/caddy/autosave.json 600 caddy:caddy",
    ]);
    const journal = await onGuest(address, "journalctl --no-pager");
    expect(leaks([key], { journal, printed, log: JSON.stringify(auditRecords("wild")) })).toEqual([]);
  });

  it("is renewed by the server alone when it is due, at the first CA again", async () => {
    const before = await serials();
    expect(await ordersDuring(() => onGuest(address, RUN_TIMER))).toEqual({ first: 0, second: 0 });
    // A restore brings the account of the server that was backed up.
    await onGuest(
      address,
      `REQUESTS_CA_BUNDLE=/etc/forge/ca-bundle.pem certbot register -n --agree-tos -m ops@${BASE} \\
        --server ${lab().env.HIVEFORGE_ACME_DIRECTORY} --config-dir /root/other; cp -r /root/other/accounts /etc/letsencrypt`,
    );
    expect(await ordersDuring(() => renew(address))).toEqual({ first: 1, second: 0 });
    const after = await serials();
    expect(after).toHaveLength(1);
    expect(after).not.toEqual(before);
  });

  it(
    "serves until Caddy has certificates of its own, from the second CA too, when it is turned off",
    { tags: ["full"] },
    async () => {
      const turnOff = () => withCertificates(NAMES.slice(0, 2), () => healthy(spec(false)));
      expect(await ordersDuring(turnOff, { isFirstAtLimit: true })).toEqual({ first: 2, second: 2 });
      expect((await fromPeer(`https://${NAMES[2]}/`)).code).not.toBe(0);
      expect((await inClouds("wild")).records.filter(({ name }) => name.includes("acme"))).toEqual([]);
      await destroy("wild");
      expect(await inClouds("wild")).toEqual(NOTHING);
    },
  );
});
