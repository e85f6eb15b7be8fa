import { Secret } from "../../core/secret";
import type { TlsSpec } from "../../spec/types";
import { FALLBACK_ISSUER, renderCaddyfile, renderFallbackIssuer, siteNamesOf, wildcardOf } from "../caddyfile";
import { PATHS } from "../paths";
import type { ServerPlan } from "../plan";
import { shellText } from "../shell";
import { absent, file, type Phase, run, type Step } from "../steps";
import { domainSteps, statusIdSteps } from "./domains";
import { NO_WILDCARD, wildcardSteps } from "./wildcard";

const BUNDLE_HOOK = "/etc/ca-certificates/update.d/forge-bundle";

/** Unwanted files are removed last, since the previous Caddyfile may need them until the new one works. */
export function tlsPhase({ spec, server, isSuspended }: ServerPlan): Phase {
  const { cloudflareToken, fallback, trustedCa } = spec.tls;
  const wildcard = wildcardOf(spec, server);
  const caddyfile = { path: PATHS.caddyfile, mode: "0644", content: renderCaddyfile(spec, server, isSuspended) };
  const names = [...siteNamesOf(spec, server), ...(wildcard ? [wildcard] : [])];
  const steps = [
    ...statusIdSteps(spec, server),
    ...(trustedCa ? trustSteps(trustedCa) : []),
    ...(wildcard ? wildcardSteps(spec, wildcard) : []),
    ...(fallback ? [fallbackStep(fallback)] : []),
    run(`file ${PATHS.caddyfile}`, "caddy", "ensure_caddyfile", caddyfile),
    ...(wildcard ? [] : [run("own certificates", "caddy", "replace_wildcard", PATHS.wildcard, ...names)]),
    run("service caddy", "caddy", "ensure_caddy", PATHS.caddyAdmin),
    run("certificates", "caddy", "await_certificates", ...names),
    ...domainSteps(spec, server),
    ...(wildcard ? [] : [NO_WILDCARD]),
    ...(fallback ? [] : [absent(FALLBACK_ISSUER)]),
    ...(trustedCa
      ? []
      : [run("no trusted CA", "files", "ensure_all_absent", BUNDLE_HOOK, PATHS.caBundle, PATHS.trustedCa)]),
  ];
  const secrets = [wildcard && cloudflareToken, fallback?.hmacKey].flatMap((text) => (text ? [new Secret(text)] : []));
  return { name: "tls", steps, secrets };
}

function fallbackStep(fallback: NonNullable<TlsSpec["fallback"]>): Step {
  const issuer = { path: FALLBACK_ISSUER, mode: "0640", content: renderFallbackIssuer(fallback) };
  return run(`file ${FALLBACK_ISSUER}`, "caddy", "ensure_caddy_secret", issuer);
}

function trustSteps(trustedCa: string): Step[] {
  return [
    file(PATHS.trustedCa, "0644", `${trustedCa.trim()}\n`),
    file(BUNDLE_HOOK, "0755", shellText("installed/ca-bundle")),
    run(`file ${PATHS.caBundle}`, "caddy", "ensure_bundle", PATHS.caBundle, PATHS.trustedCa),
  ];
}
