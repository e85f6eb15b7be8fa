import "reflect-metadata";
import { SubjectAlternativeNameExtension, X509CertificateGenerator } from "@peculiar/x509";
import { KeyObject, webcrypto } from "node:crypto";
import { once } from "node:events";
import { afterAll, expect, it, onTestFinished } from "vitest";
import { start } from "../../core/process";
import { HUB, PEER, ipv6Of } from "../../lab/network/addresses";
import type { CheckResult } from "../../tenants/check";
import type { TenantResult } from "../../tenants/types";
import { describeLab, lab, waitFor } from "../support/lab";
import {
  BASE,
  destroy,
  fromPeer,
  healthy,
  hiveforge,
  hiveforgeJson,
  onGuest,
  phasesRun,
  specFile,
} from "../support/tenants";

/** Like many apps, it sends whoever comes by another name on to its SITE_URL. */
const APP = `
import os
from http.server import *
class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        site = os.environ["SITE_URL"]
        is_astray = self.path == "/" and site != "https://" + self.headers["Host"]
        self.send_response(302 if is_astray else 401 if self.path == "/private" else 200)
        self.send_header("Location", site + "/")
        self.end_headers()
        self.wfile.write(site.encode())
ThreadingHTTPServer(("", 8000), Site).serve_forever()`;

/** Passes HTTP on and has no HTTPS, so TLS-ALPN-01 would fail through it. */
const PROXY = `
const http = require("node:http"), [here, origin] = process.argv.slice(1);
http.createServer(({ url: path, headers }, response) => {
  if (headers.host.startsWith("elsewhere.")) return response.end("another site");
  if (headers.host.startsWith("picky.") && !path.includes("hiveforge-")) return response.writeHead(403).end();
  http.get({ host: origin, path, headers }, (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)));
}).listen(80, here, () => console.log("ready"));`;

/** A certificate with 10 of its 90 days left. */
async function agedCertificate(name: string) {
  const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
  const keys = await webcrypto.subtle.generateKey(algorithm, true, ["sign", "verify"]);
  const [notBefore, notAfter] = [-80, 10].map((days) => new Date(Date.now() + days * 86_400_000));
  const extensions = [new SubjectAlternativeNameExtension([{ type: "dns", value: name }])];
  const request = { name: "O=aged", notBefore, notAfter, keys, extensions, signingAlgorithm: algorithm };
  const certificate = await X509CertificateGenerator.createSelfSigned(request as never, webcrypto as never);
  return {
    crt: certificate.toString("pem"),
    key: KeyObject.from(keys.privateKey).export({ type: "sec1", format: "pem" }),
  };
}

for (const debian of [13, 12]) {
  describeLab(`customers' own domains on Debian ${debian}`, () => {
    const slug = `dom${debian}`;
    const [own, zone] = [`${slug}.${BASE}`, `customer${debian}.test`];
    const [ctf, proxied, elsewhere] = [`ctf.${zone}`, `proxied.${zone}`, `elsewhere.${zone}`];
    const picky = `picky.${zone}`;
    const books = `xn--bcher-kva.${zone}`;
    const deepApex = `customer.co.tld${debian}.test`;
    const spec = {
      name: slug,
      servers: [{ image: `linode/debian${debian}` }],
      app: {
        compose: {
          services: { web: { image: "ctfd/ctfd:3.8.7", entrypoint: ["python3", "-c", APP], ports: ["8000:8000"] } },
        },
      },
      domains: [`CTF.${zone}.`, zone, `Bücher.${zone}`, proxied, elsewhere, deepApex, picky],
      siteUrlFromDomain: true,
    };
    let address: string;
    afterAll(() => destroy(slug));

    const zoneRecords = new Map<string, [type: string, content: string][]>();
    async function point(changes: Record<string, [type: string, content: string][]>) {
      for (const [name, records] of Object.entries(changes)) zoneRecords.set(name, records);
      const all = [...zoneRecords].flatMap(([name, records]) =>
        records.map(([type, content]) => ({ name, type, content })),
      );
      await lab().setRecords(zone, all);
      await lab().flushResolver();
    }
    /** The timer's next turn, also for the domains that it looks at less often. */
    const turn = () =>
      onGuest(address, "touch -d '1 hour ago' /run/forge-domains/*; systemctl start forge-domains.service");
    const statesOf = ({ domains }: Pick<TenantResult, "domains">) =>
      Object.fromEntries(domains!.map(({ name, state, reason }) => [name, reason ?? state]));
    const states = async () => statesOf((await hiveforgeJson(["status", slug])).result);
    const caddyLog = async () =>
      (await onGuest(address, "journalctl -u caddy -o cat | grep '^{'")).split("\n").map((line) => JSON.parse(line));
    /** The names for which Caddy has begun an order, once for each order. */
    const orders = async () =>
      (await caddyLog())
        .filter(({ msg, identifier }) => /^(obtaining|renewing) certificate$/.test(msg) && !identifier.endsWith(BASE))
        .map(({ identifier }) => identifier)
        .sort();
    const direct = (name: string, ...rest: string[]) =>
      fromPeer("--resolve", `${name}:443:${address}`, ...rest, `https://${name}/page`);

    async function startProxy() {
      const proxy = start(lab().command([process.execPath, "-e", PROXY, PEER, address], { from: "peer" }));
      onTestFinished(() => proxy.kill());
      await once(proxy.process.stdout!, "data");
    }

    it("comes up with none pointing here, though its app redirects to one, and prints the records to make", async () => {
      await lab().setRecords(deepApex, []);
      await point({});
      const result = await healthy(spec);
      address = result.servers[0]!.address!;
      const addresses = (name: string) => [
        { name, type: "A", content: address },
        { name, type: "AAAA", content: ipv6Of(address) },
      ];
      const alias = (name: string) => [{ name, type: "CNAME", content: own }];
      expect(result.domains!.map(({ records }) => records)).toEqual([
        ...[
          alias(ctf),
          addresses(zone),
          alias(books),
          alias(proxied),
          alias(elsewhere),
          addresses(deepApex),
          alias(picky),
        ],
      ]);
      expect(new Set(Object.values(statesOf(result)))).toEqual(new Set(["It has no record in DNS yet."]));
      expect((await fromPeer("-f", `https://${own}/page`)).stdout).toBe(`https://${ctf}`);

      const { stdout } = await hiveforge(["status", slug]);
      expect(stdout).toContain(`bücher.${zone} (${books}): waiting`);
      expect(stdout).toMatch(new RegExp(`${ctf} +CNAME +${own}`));
      expect((await direct(ctf)).code).not.toBe(0);
      expect(await orders()).toEqual([]);
    });

    it("says why a domain waits, asks the CA for none of them, and finds no fault in that", async () => {
      await startProxy();
      await point({
        [zone]: [
          ["A", address],
          ["AAAA", ipv6Of(HUB)],
        ],
        [books]: [
          ["A", address],
          ["CAA", '0 issue "pki.goog"'],
        ],
        [elsewhere]: [["A", PEER]],
        [proxied]: [["A", "127.0.0.1"]],
      });
      await turn();
      const expected = {
        [zone]: expect.stringContaining(`Its AAAA record ${ipv6Of(HUB)} is not this server's`),
        [books]: expect.stringContaining(`The CAA records of ${books} forbid letsencrypt.org`),
        [elsewhere]: expect.stringContaining(`Its A record ${PEER} leads to another server`),
        [proxied]: expect.stringContaining("Its A record 127.0.0.1 is not this server's"),
      };
      expect(await states()).toMatchObject(expected);
      const { code, result } = await hiveforgeJson<CheckResult>(["check", slug]);
      expect({ code, findings: result.findings }).toEqual({ code: 0, findings: [] });
      expect(statesOf(result)).toMatchObject(expected);
      expect(await orders()).toEqual([]);

      await point({ [proxied]: [["A", PEER]] });
      await turn();
      expect((await states())[proxied]).toBe("live");
      expect((await direct(proxied, "-f")).code).toBe(0);
    });

    it("serves each by itself once it points here, with one order each, and that is no drift", async () => {
      await point({
        [ctf]: [["CNAME", own]],
        [zone]: [
          ["A", address],
          ["AAAA", ipv6Of(address)],
        ],
        [books]: [
          ["A", address],
          ["CAA", '0 issue "letsencrypt.org; validationmethods=http-01"'],
        ],
      });
      for (const name of [ctf, zone, books]) {
        await waitFor(
          `${name} to be served`,
          180,
          async () => (await fromPeer("-f", `https://${name}/page`)).code === 0,
        );
      }
      const { stdout: headers } = await fromPeer("-LD", "-", `http://${ctf}/`);
      expect(headers).toMatch(/^HTTP\/1.1 308[^]*HTTP\/2 200[^]*nosniff/);
      expect(headers).not.toMatch(/strict-transport-security/i);
      expect(await orders()).toEqual([ctf, zone, books, proxied].sort());
      expect((await caddyLog()).filter(({ msg }) => /challenge failed|could not get certificate/.test(msg))).toEqual(
        [],
      );

      const { result } = await hiveforgeJson<CheckResult>(["check", slug]);
      expect(result.findings).toEqual([]);
      expect(statesOf(result)).toMatchObject({ [ctf]: "live", [zone]: "live", [books]: "live" });
      const again = await healthy(spec);
      expect(phasesRun(again)).toEqual([]);
      expect(statesOf(again)[ctf]).toBe("live");
    });

    it("logs its requests for the operator, and keeps the app's 401s from fail2ban", async () => {
      for (const host of [ctf, ctf.toUpperCase(), `${ctf}:443`]) {
        expect(
          (await fromPeer("-w", "%{http_code}", "-o", "/dev/null", "-H", `Host: ${host}`, `https://${ctf}/private`))
            .stdout,
        ).toBe("401");
      }
      expect(await onGuest(address, "cat /var/log/caddy/access.log")).toContain(`"host":"${ctf}","uri":"/private"`);
      const copies = (await caddyLog()).filter(({ status }) => status === 401);
      expect(copies.length).toBeLessThan(3);
      expect(copies.filter(({ user_id }) => user_id !== "app")).toEqual([]);
    });

    it("keeps the certificate of one that points away, renews it only once it is back, and reloads Caddy for nothing else", async () => {
      const reloads = async () => (await caddyLog()).filter(({ msg }) => msg === "load complete").length;
      const [before, loads] = [await orders(), await reloads()];
      await point({
        [zone]: [
          ["A", address],
          ["AAAA", ipv6Of(HUB)],
        ],
      });
      await turn();
      expect((await states())[zone]).toMatch(/AAAA record .* Its certificate lasts until/);
      expect((await direct(zone, "-f")).code).toBe(0);
      expect(loads).toBeGreaterThan(0);
      expect(await reloads()).toBe(loads);

      const { crt, key } = await agedCertificate(zone);
      await onGuest(
        address,
        `cd /var/lib/caddy/.local/share/caddy/certificates/*/${zone}; echo '${crt}' >${zone}.crt; echo '${key}' >${zone}.key`,
      );
      await turn();
      await onGuest(address, "systemctl restart caddy");
      expect((await direct(zone, "-kfw", "%{certs}")).stdout).toMatch(/Subject: ?O ?= ?aged/);
      expect((await hiveforgeJson<CheckResult>(["check", slug])).result.findings).toEqual([]);
      expect(await orders()).toEqual(before);

      await point({ [zone]: [["A", address]] });
      await turn();
      await waitFor("the renewal", 60, async () => (await direct(zone, "-f")).code === 0);
      expect(await orders()).toEqual([...before, zone].sort());
    });

    it("gives the CA's words if it refuses all the same, and stops asking once the domain has gone", async () => {
      await startProxy();
      await point({ [picky]: [["A", PEER]] });
      await turn();
      expect((await states())[picky]).toMatch(/the CA refused.*403/);
      await point({ [picky]: [] });
      await turn();
      const config = await onGuest(address, "cat /var/lib/caddy/.config/caddy/autosave.json");
      const { policies } = JSON.parse(config).apps.tls.automation;
      expect(JSON.stringify(policies)).toContain(ctf);
      expect(JSON.stringify(policies)).not.toContain(picky);
    });

    it("shows a suspended tenant's notice, also at a domain that comes alive meanwhile", async () => {
      expect((await hiveforge(["suspend", slug])).code).toBe(0);
      await point({ [elsewhere]: [["CNAME", own]] });
      await turn();
      for (const name of [ctf, elsewhere])
        expect((await direct(name)).stdout).toBe("This site is temporarily unavailable.");
      expect((await hiveforgeJson<CheckResult>(["check", slug])).result.findings).toEqual([]);
      expect((await hiveforge(["resume", slug])).code).toBe(0);
      expect((await direct(elsewhere)).stdout).toBe(`https://${ctf}`);
    });

    it("refuses another tenant the domain until an edit has freed it, and leaves nothing of the last one", async () => {
      const rival = specFile({ name: `${slug}-rival`, domains: [`bücher.${zone}`] });
      const refused = await hiveforge(["up", rival]);
      expect(refused.code).toBe(2);
      expect(refused.stderr.replace(/\s+/g, " ")).toContain(`is a domain of the tenant ${slug}`);

      await healthy({ ...spec, domains: [ctf] });
      expect((await direct(books)).code).not.toBe(0);
      expect((await direct(ctf, "-f")).code).toBe(0);
      expect((await hiveforge(["preview", rival])).code).toBe(0);

      const result = await healthy({ ...spec, domains: [], siteUrlFromDomain: false });
      expect(result.domains).toBeUndefined();
      expect((await direct(ctf)).code).not.toBe(0);
      expect(
        await onGuest(address, "find /etc /run /usr/local/lib -path '*forge*domains*' -o -path /etc/caddy/domains"),
      ).toBe("");
    });
  });
}
