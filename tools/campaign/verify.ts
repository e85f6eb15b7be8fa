/** Each check asks the clouds, the server or the files, and returns what is wrong. None takes the command's word. */
import { get } from "node:https";
import { tenantAuditLog } from "../../audit/locate";
import { messageOf } from "../../core/errors";
import { poll, waitFor } from "../../core/retry";
import { execute } from "../../ssh/client";
import { type Listed, listClouds } from "./clouds";
import type { Tenant } from "./tenant";
import type { Trial } from "./trial";

/** A move of sshd that nobody confirms is taken back after 75 seconds. */
const LOGIN_SECONDS = 120;
/** An A and an AAAA record for each name that the wildcard does not answer. */
const RECORDS = { vpn: 2, "all-in-one": 4 };

const sorted = (items: readonly (string | number)[]): string => items.map(String).sort().join(" ") || "none";

function differs(what: string, found: unknown, wanted: unknown): string[] {
  return found === wanted ? [] : [`${what}: ${found}, where there should be ${wanted}.`];
}

function idsOf({ instances, firewalls, keys, records }: Listed): string[] {
  return [...instances, ...firewalls, ...keys, ...records].map(({ id }) => id);
}

function cloudProblems({ values, role, cloud }: Tenant, listed: Listed, keptInstance: string | undefined): string[] {
  const [[instance], [firewall]] = [listed.instances, listed.firewalls];
  const ports = [values.sshPort, ...values.openPorts, ...(role === "vpn" ? [] : [80, 443])];
  const addresses = new Set(listed.records.filter(({ type }) => type === "A").map(({ content }) => content));
  return [
    ...differs("Instances", listed.instances.length, 1),
    ...differs("Firewalls", listed.firewalls.length, 1),
    ...differs("SSH keys", listed.keys.length, cloud === "hetzner" ? 1 : 0),
    ...differs("DNS records", listed.records.length, RECORDS[role]),
    ...differs("The instance's id", instance?.id, keptInstance ?? instance?.id),
    ...differs("The instance's status", instance?.status, "running"),
    ...differs("The instance's plan", instance?.plan, values.plan),
    ...differs("The instance's image", instance?.image, values.image),
    ...differs("The instance's firewalls", sorted(instance?.firewalls ?? []), firewall?.id),
    ...differs("The firewall's TCP ports", sorted(firewall?.ports ?? []), sorted(ports)),
    ...differs("The A records' addresses", sorted([...addresses]), instance?.ipv4),
  ];
}

async function stateProblems(tenant: Tenant, listed: Listed): Promise<string[]> {
  const state = await tenant.decode((await tenant.storedState()) ?? "", false);
  return [
    ...differs("The ids in the stack", sorted(state.tracked.map(({ id }) => id)), sorted(idsOf(listed))),
    ...(state.isHealthy ? [] : ["The stack does not show a healthy tenant."]),
  ];
}

/** Logs in with the operator's key on one of these ports, and becomes root. */
export async function loginProblems(
  tenant: Tenant,
  ports: number[],
  timeoutSeconds = LOGIN_SECONDS,
): Promise<string[]> {
  const host = (await listClouds(tenant)).instances[0]?.ipv4;
  if (!host) return ["The operator has no server to log in to."];
  let refusal = "";
  const logIn = async (port: number): Promise<true> => {
    const login = { host, port, user: "ops", privateKey: tenant.operatorKey.privateKey };
    const { exitCode, output } = await execute(login, "sudo -n true", "");
    if (exitCode !== 0) throw new Error(output);
    return true;
  };
  const tryAll = (): Promise<boolean> =>
    Promise.any(ports.map(logIn)).catch((error: AggregateError) => {
      refusal = error.errors.map(messageOf).join(" ");
      return false;
    });
  return waitFor("a login", timeoutSeconds, tryAll).then(
    () => [],
    () => [`The operator is locked out. ${refusal}`],
  );
}

function siteProblems({ slug, baseDomain }: Tenant): Promise<string[]> {
  return new Promise((resolve) => {
    get(`https://${slug}.${baseDomain}/`, { agent: false, signal: AbortSignal.timeout(30_000) }, (response) => {
      response.destroy();
      resolve(differs("The site's status", response.statusCode, 200));
    }).on("error", (error) => resolve([`The site does not answer: ${messageOf(error)}`]));
  });
}

/** After a release that was cut short, the old one or the new one has to serve with nobody's help. */
export async function servingProblems(tenant: Tenant): Promise<string[]> {
  const isServing = async (): Promise<boolean> => (await siteProblems(tenant)).length === 0;
  return (await poll(isServing, { delayMs: 1000, timeoutMs: LOGIN_SECONDS * 1000 })) ? [] : siteProblems(tenant);
}

async function serverProblems({ world, tenant, leaks }: Trial): Promise<string[]> {
  const { values, role } = tenant;
  if (!world.console) return [];
  const appChecks = `docker ps -q | xargs docker inspect | grep -q '"GREETING=${values.greeting}"' || echo "The app has another GREETING."`;
  const complaints = await world.console(
    tenant,
    `dpkg --audit
    [[ -z $(ls /var/lib/dpkg/updates) ]] || echo "dpkg was left interrupted."
    jq --version >/dev/null || echo "The package jq is missing."
    ports=$(sshd -T | sed -n 's/^port //p' | sort -u | xargs)
    [[ $ports == ${values.sshPort} ]] || echo "sshd is set to the ports $ports."
    [[ ! -e /var/lib/forge/sshd-undo/run ]] || echo "A change to sshd is still set to be taken back."
    ufw status | grep -q '^Status: active' || echo "ufw is off."
    systemctl is-active -q fail2ban || echo "fail2ban is not running."
    wg show wg0 >/dev/null || echo "WireGuard is down."
    ${role === "vpn" ? "" : appChecks}
    { ${leaks.serverScript()}; } | sed 's/.*/A secret is in & on the server./'`,
  );
  return [...complaints.split("\n").filter(Boolean), ...(role === "vpn" ? [] : await siteProblems(tenant))];
}

async function logProblems(tenant: Tenant, status: string): Promise<string[]> {
  const log = tenantAuditLog(tenant.slug, { env: tenant.env });
  const { ok, message } = await log.verifyChain();
  if (!ok) return [`The audit log does not verify. ${message}`];
  return differs("The audit log's last status", (await log.findLast(() => true))?.status, status);
}

/** What must hold after any command that has converged. */
async function commonProblems({ tenant, leaks }: Trial, status: string): Promise<string[]> {
  const leftRunning = await waitFor("the processes to end", 10, () => tenant.processes().length === 0).then(
    () => [],
    () => tenant.processes().map(({ argv }) => `A process is left: ${argv.join(" ")}`),
  );
  return [
    ...differs("The exit code", tenant.lastRun?.code, 0),
    ...differs("Locks on the stack", await tenant.storage.locks(), 0),
    ...leftRunning,
    ...(await logProblems(tenant, status)),
    ...(await leaks.find()),
  ];
}

/** @param keptInstance The id of the instance, where the tenant had one that holds its data. */
export async function verifyLive(trial: Trial, keptInstance?: string): Promise<string[]> {
  const { tenant } = trial;
  const listed = await listClouds(tenant);
  return [
    ...(await commonProblems(trial, "ACTIVE")),
    ...cloudProblems(tenant, listed, keptInstance),
    ...(await stateProblems(tenant, listed)),
    ...(await loginProblems(tenant, [tenant.values.sshPort], 0)),
    ...(listed.instances.length > 0 ? await serverProblems(trial) : []),
  ];
}

export async function verifyGone(trial: Trial): Promise<string[]> {
  const { tenant } = trial;
  const listed = await listClouds(tenant);
  return [
    ...(await commonProblems(trial, "DESTROYED")),
    ...Object.entries(listed).flatMap(([kind, items]: [string, unknown[]]) => differs(`Left ${kind}`, items.length, 0)),
    ...((await tenant.storedState()) === undefined ? [] : ["The stack is still there."]),
  ];
}
