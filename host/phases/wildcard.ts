/** The steps of the tls phase that get the certificate for `SLUG.BASE` and `*.SLUG.BASE`, and keep it renewed. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { MASK, Secret } from "../../core/secret";
import { delegationOf } from "../../spec/delegation";
import { domainOf } from "../../spec/hostnames";
import type { TenantSpec } from "../../spec/types";
import { MANAGED, PATHS } from "../paths";
import { quote } from "../quote";
import { shellText } from "../shell";
import { absent, file, packages, run, service, type Step } from "../steps";

const SETTINGS = "/etc/forge/wildcard.conf";
const CREDENTIALS = "/etc/forge/cloudflare.ini";
const BINDING = "/etc/forge/fallback.ini";
const ORDER_SCRIPT = "/usr/local/sbin/forge-order-wildcard";
const DEPLOY_HOOK = "/usr/local/sbin/forge-deploy-wildcard";
const RESPONDER = "/usr/local/lib/forge/acme-dns.py";
const TIMER = "forge-wildcard.timer";
/** Left on servers whose wildcard certbot's own timer renewed. */
const CERTBOT_DROP_IN = "/etc/systemd/system/certbot.service.d/forge.conf";

const UNITS = {
  "/etc/systemd/system/forge-wildcard.service": `[Unit]
Description=Renews the wildcard certificate when it is due
After=network-online.target
Wants=network-online.target

[Service]
Type=oneshot
ExecStart=${ORDER_SCRIPT} --if-due
TimeoutStartSec=30min
`,
  [`/etc/systemd/system/${TIMER}`]: `[Timer]
OnCalendar=00,12:00
RandomizedDelaySec=12h
Persistent=true

[Install]
WantedBy=timers.target
`,
};

const FILES = [PATHS.wildcard, SETTINGS, CREDENTIALS, BINDING, ORDER_SCRIPT, DEPLOY_HOOK, RESPONDER, CERTBOT_DROP_IN];

export const NO_WILDCARD = run("no wildcard", "wildcard", "remove_wildcard", TIMER, ...FILES, ...Object.keys(UNITS));

export function wildcardPackages({ tls }: TenantSpec): string[] {
  return ["certbot", ...(tls.cloudflareToken ? ["python3-certbot-dns-cloudflare"] : [])];
}

export function wildcardSteps(spec: TenantSpec, name: string): Step[] {
  const { acmeDirectory, cloudflareToken, fallback } = spec.tls;
  const directories = [acmeDirectory, ...(fallback ? [fallback.acmeDirectory] : [])];
  const plugin = cloudflareToken ? "dns-cloudflare" : "manual";
  const responder = (): string => readFileSync(join(__dirname, "..", "acme-dns", "responder.py"), "utf8");
  return [
    packages(wildcardPackages(spec)),
    cloudflareToken
      ? secretFile(CREDENTIALS, "dns_cloudflare_api_token = ", cloudflareToken)
      : file(RESPONDER, "0644", responder()),
    fallback?.hmacKey
      ? secretFile(BINDING, `eab-kid = ${fallback.keyId}\neab-hmac-key = `, fallback.hmacKey)
      : file(BINDING, "0600", `${MANAGED}\n`),
    file(SETTINGS, "0644", settingsOf(spec)),
    absent(cloudflareToken ? RESPONDER : CREDENTIALS),
    file(DEPLOY_HOOK, "0755", shellText("installed/deploy-wildcard")),
    file(ORDER_SCRIPT, "0755", shellText("installed/order-wildcard")),
    ...Object.entries(UNITS).map(([path, text]) => file(path, "0644", `${MANAGED}\n${text}`, TIMER)),
    absent(CERTBOT_DROP_IN, TIMER),
    run("wildcard", "wildcard", "ensure_wildcard", name, plugin, ORDER_SCRIPT, DEPLOY_HOOK, ...directories),
    service(TIMER, "restart"),
  ];
}

function secretFile(path: string, before: string, value: string): Step {
  const textWith = (shown: string): string => `${MANAGED}\n${before}${shown}\n`;
  return file(path, "0600", new Secret(textWith(value), textWith(MASK)));
}

/** The variables of installed/order-wildcard.sh. */
function settingsOf(spec: TenantSpec): string {
  const settings = {
    domain: domainOf(spec),
    email: spec.adminEmail,
    directory: spec.tls.acmeDirectory,
    fallback: spec.tls.fallback?.acmeDirectory ?? "",
    name_server: delegationOf(spec)?.target ?? "",
    bundle: spec.tls.trustedCa ? PATHS.caBundle : "/etc/ssl/certs/ca-certificates.crt",
  };
  return [MANAGED, ...Object.entries(settings).map(([name, value]) => `${name}=${quote(value)}`), ""].join("\n");
}
