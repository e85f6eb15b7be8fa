import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { domainOf } from "../../spec/hostnames";
import type { ServerSpec, TenantSpec } from "../../spec/types";
import { DOMAIN_SITES, DOMAIN_STATUS_PATH, domainsOn } from "../domain-records";
import { MANAGED, PATHS } from "../paths";
import { file, run, service, type Step } from "../steps";

const PROGRAM = "/usr/local/lib/forge/domains";
const SETTINGS = "/etc/forge/domains.json";
const STATUSES = "/run/forge-domains";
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
    ...{ sites: DOMAIN_SITES, statuses: STATUSES, statusPath: DOMAIN_STATUS_PATH },
  };
  const source = join(__dirname, "..", "domains");
  const modules = readdirSync(source).filter((name) => name.endsWith(".py"));
  return [
    run("packages for domains", "apt", "ensure_packages", ...DOMAIN_PACKAGES),
    file(TIMER_FILE, "0644", TIMER_TEXT, TIMER),
    file(SERVICE_FILE, "0644", SERVICE_TEXT, TIMER),
    ...modules.sort().map((name) => file(`${PROGRAM}/${name}`, "0644", readFileSync(join(source, name), "utf8"))),
    file(SETTINGS, "0644", `${JSON.stringify(settings, null, 2)}\n`),
    run("domains", "domains", "apply_domains", PROGRAM),
    service(TIMER, "restart"),
  ];
}
