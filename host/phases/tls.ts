import { InputError } from "../../core/errors";
import { Secret } from "../../core/secret";
import type { TenantSpec } from "../../spec/types";
import { renderCaddyfile, siteNamesOf, wildcardOf } from "../caddyfile";
import { MANAGED, PATHS } from "../paths";
import type { ServerPlan } from "../plan";
import { shellText } from "../shell";
import { absent, file, packages, type Phase, run, service, type Step } from "../steps";

export const WILDCARD_PACKAGES = ["certbot", "python3-certbot-dns-cloudflare"];

const BUNDLE_HOOK = "/etc/ca-certificates/update.d/forge-bundle";
const CREDENTIALS = "/etc/forge/cloudflare.ini";
const DEPLOY_HOOK = "/usr/local/sbin/forge-deploy-wildcard";
const RENEWAL_TRUST = "/etc/systemd/system/certbot.service.d/forge.conf";
const WILDCARD_FILES = [PATHS.wildcard, CREDENTIALS, DEPLOY_HOOK, RENEWAL_TRUST];

export const NO_WILDCARD = run("no wildcard", "wildcard", "remove_wildcard", ...WILDCARD_FILES);

/** Unwanted files are removed last, since the previous Caddyfile may need them until the new one works. */
export function tlsPhase({ spec, server, isSuspended }: ServerPlan): Phase {
  const { trustedCa } = spec.tls;
  const wildcard = wildcardOf(spec, server);
  const token = wildcard ? tokenOf(spec) : undefined;
  const caddyfile = { path: PATHS.caddyfile, mode: "0644", content: renderCaddyfile(spec, server, isSuspended) };
  const names = [...siteNamesOf(spec, server), ...(wildcard ? [wildcard] : [])];
  const steps = [
    ...(trustedCa ? trustSteps(trustedCa) : []),
    ...(wildcard && token ? wildcardSteps(spec, wildcard, token) : []),
    run(`file ${PATHS.caddyfile}`, "caddy", "ensure_caddyfile", caddyfile),
    run("service caddy", "caddy", "ensure_caddy", PATHS.caddyAdmin),
    run("certificates", "caddy", "await_certificates", ...names),
    ...(wildcard ? [] : [NO_WILDCARD]),
    ...(trustedCa
      ? []
      : [run("no trusted CA", "files", "ensure_all_absent", BUNDLE_HOOK, PATHS.caBundle, PATHS.trustedCa)]),
  ];
  return { name: "tls", steps, secrets: token ? [token] : [] };
}

function trustSteps(trustedCa: string): Step[] {
  return [
    file(PATHS.trustedCa, "0644", `${trustedCa.trim()}\n`),
    file(BUNDLE_HOOK, "0755", shellText("installed/ca-bundle")),
    run(`file ${PATHS.caBundle}`, "caddy", "ensure_bundle", PATHS.caBundle, PATHS.trustedCa),
  ];
}

function wildcardSteps(spec: TenantSpec, name: string, token: Secret): Step[] {
  const credentials = (value: string): string => `${MANAGED}\ndns_cloudflare_api_token = ${value}\n`;
  const account = [spec.tls.acmeDirectory, spec.adminEmail];
  const timer = "certbot.timer";
  return [
    packages(WILDCARD_PACKAGES),
    file(CREDENTIALS, "0600", new Secret(credentials(token.reveal()), credentials(token.masked))),
    file(DEPLOY_HOOK, "0755", shellText("installed/deploy-wildcard")),
    spec.tls.trustedCa
      ? file(RENEWAL_TRUST, "0644", `[Service]\nEnvironment=REQUESTS_CA_BUNDLE=${PATHS.caBundle}\n`, timer)
      : absent(RENEWAL_TRUST, timer),
    run("wildcard", "wildcard", "ensure_wildcard", name, ...account, CREDENTIALS, DEPLOY_HOOK),
    service(timer, "restart"),
  ];
}

function tokenOf(spec: TenantSpec): Secret {
  if (spec.tls.cloudflareToken) return new Secret(spec.tls.cloudflareToken);
  throw InputError.at("tls.cloudflareToken", "The wildcard certificate needs a token. Set this key or $CF_API_TOKEN.");
}
