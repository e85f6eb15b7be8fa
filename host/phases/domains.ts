import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { domainOf } from "../../spec/hostnames";
import type { ServerSpec, TenantSpec } from "../../spec/types";
import { DOMAIN_SITES, DOMAIN_STATUS_PATH, domainsOn } from "../domain-records";
import { MANAGED, PATHS } from "../paths";
import { file, type HostFile, run, service, type Step } from "../steps";

const PROGRAM = "/usr/local/lib/forge/domains";
const SETTINGS = "/etc/forge/domains.json";
const STATUSES = "/run/forge-domains";
/** A move copies its folder, so that the new server answers at the same path. */
const STATUS_ID = "/var/lib/forge/domains/status-id";
const TIMER = "forge-domains.timer";
const [SERVICE_FILE, TIMER_FILE] = ["/etc/systemd/system/forge-domains.service", `/etc/systemd/system/${TIMER}`];

const SERVICE_TEXT = `${MANAGED}
[Unit]
Description=Serve the customer's domains that point here
After=caddy.service network-online.target

[Service]
Type=oneshot
ExecStart=/usr/bin/python3 -B ${PROGRAM} timer
TimeoutStartSec=300
NoNewPrivileges=yes
SyslogLevel=notice
LogLevelMax=notice
`;

const TIMER_TEXT = `${MANAGED}
[Timer]
OnActiveSec=20
OnUnitInactiveSec=60
AccuracySec=5

[Install]
WantedBy=timers.target
`;

export const DOMAIN_PACKAGES = ["python3-dnspython"];

/** The timer's file goes last, since a later run takes it as the sign that something is left. */
export const NO_DOMAINS = run(
  "no domains",
  "domains",
  "remove_domains",
  ...[DOMAIN_SITES, STATUSES, PROGRAM, SETTINGS, SERVICE_FILE, TIMER_FILE],
);

/** What `hiveforge check` sees of the domains now. */
export const INSPECT_DOMAINS = run("domains", "domains", "inspect_domains", PROGRAM);

/** The program of host/domains/. */
export function domainModules(): HostFile[] {
  const source = join(__dirname, "..", "domains");
  return readdirSync(source)
    .filter((name) => name.endsWith(".py"))
    .sort()
    .map((name) => ({ path: name, mode: "0644", content: readFileSync(join(source, name), "utf8") }));
}

/** They come first in their phase, so that one which fails later has reported the id all the same. */
export function statusIdSteps(spec: TenantSpec, server: ServerSpec): Step[] {
  const step = run("id for the domains' states", "domain-status", "ensure_status_id", STATUS_ID);
  return domainsOn(spec, server).length > 0 ? [step] : [];
}

/** They follow the Caddyfile, whose snippets the domains' sites use. */
export function domainSteps(spec: TenantSpec, server: ServerSpec): Step[] {
  const domains = domainsOn(spec, server);
  if (domains.length === 0) return [NO_DOMAINS];
  const { acmeDirectory, fallback, trustedCa } = spec.tls;
  const settings = {
    domains,
    target: domainOf(spec),
    directories: [acmeDirectory, ...(fallback ? [fallback.acmeDirectory] : [])],
    trust: trustedCa ? PATHS.caBundle : null,
    ...{ sites: DOMAIN_SITES, statuses: STATUSES, statusPath: DOMAIN_STATUS_PATH, statusId: STATUS_ID },
  };
  return [
    run("packages for domains", "apt", "ensure_packages", ...DOMAIN_PACKAGES),
    file(TIMER_FILE, "0644", TIMER_TEXT, TIMER),
    file(SERVICE_FILE, "0644", SERVICE_TEXT, TIMER),
    ...domainModules().map(({ path, mode, content }) => file(`${PROGRAM}/${path}`, mode, content)),
    file(SETTINGS, "0644", `${JSON.stringify(settings, null, 2)}\n`),
    run("domains", "domains", "apply_domains", PROGRAM),
    service(TIMER, "restart"),
  ];
}
