import { randomBytes } from "node:crypto";
import { portText } from "../../../clouds/cloud";
import { planRecords, recordsToAdd } from "../../../clouds/dns/record-plan";
import { linodeCloud } from "../../../clouds/linode";
import { firewallRules } from "../../../components/firewall-rules";
import { waitFor } from "../../../core/retry";
import { baselineOf } from "../../../host/cloud-init/baseline";
import { namesOf } from "../../../spec/hostnames";
import type { Defer } from "./clean-up";
import { type LabContext, runInLab, uninterrupted } from "./context";
import type { BenchTenant } from "./tenant";

/** The part of hiveforge's user-data that makes a plain guest: its name, its keys, its login and apt's defaults. */
const PLAIN_GUEST = ["hostname", "manage_etc_hosts", "ssh_pwauth", "disable_root", "ssh_genkeytypes", "users", "apt"];

export interface OrderedServer {
  id: number;
  address: string;
  /** When the first request left, by `performance.now`. */
  since: number;
}

type Api = <Reply>(method: string, path: string, body?: object) => Promise<Reply>;

/** No request is interrupted, because its reply has the id that the clean-up needs. */
function apiAt(context: LabContext, base: string, token: string | undefined): Api {
  return async (method, path, body) => {
    const headers = ["-H", `Authorization: Bearer ${token}`, "-H", "Content-Type: application/json"];
    const curl = ["curl", "-qsS", "--fail-with-body", "-X", method, ...headers, ...(body ? ["-d", "@-"] : [])];
    const { stdout } = await runInLab(uninterrupted(context), [...curl, base + path], { input: JSON.stringify(body) });
    return JSON.parse(stdout);
  };
}

function linodeApi(context: LabContext): Api {
  const { env } = context.lab;
  return apiAt(context, `${env.LINODE_URL}/v4`, env.LINODE_TOKEN);
}

function firewallOf({ spec, plan }: BenchTenant): object {
  const inbound = firewallRules(plan.server, [spec.sshPort], []).map(({ name, protocol, ports, sources }) => ({
    label: name,
    action: "ACCEPT",
    protocol: protocol.toUpperCase(),
    ports: ports.map(portText).join(",") || undefined,
    addresses: {
      ipv4: sources.filter((block) => !block.includes(":")),
      ipv6: sources.filter((block) => block.includes(":")),
    },
  }));
  return { label: spec.slug, rules: { inbound_policy: "DROP", outbound_policy: "ACCEPT", inbound, outbound: [] } };
}

function instanceOf({ spec, plan }: BenchTenant): object {
  const { config } = baselineOf(plan);
  const userData = `#cloud-config\n${JSON.stringify(Object.fromEntries(PLAIN_GUEST.map((key) => [key, config[key]])))}`;
  return {
    label: linodeCloud.labels(spec, plan.server)[0],
    region: plan.server.region,
    type: plan.server.plan,
    image: plan.server.image,
    root_pass: `Aa1${randomBytes(16).toString("hex")}`,
    metadata: { user_data: Buffer.from(userData).toString("base64") },
  };
}

/**
 * Asks the clouds for the firewall, the server and the DNS records that hiveforge would, by bare requests. `provision`
 * starts as soon as there is an address, while the server boots and the records are made.
 */
export async function onNewServer<Result>(
  context: LabContext,
  tenant: BenchTenant,
  defer: Defer,
  provision: (server: OrderedServer) => Promise<Result>,
): Promise<Result> {
  const { env } = context.lab;
  const linode = linodeApi(context);
  const cloudflare = apiAt(context, `${env.CLOUDFLARE_BASE_URL}`, env.CLOUDFLARE_API_TOKEN);
  const [firewallBody, instanceBody] = [firewallOf(tenant), instanceOf(tenant)];

  const since = performance.now();
  const firewall = await linode<{ id: number }>("POST", "/networking/firewalls", firewallBody);
  defer(() => linode("DELETE", `/networking/firewalls/${firewall.id}`));
  const instance = await linode<{ id: number; ipv4: [string]; ipv6: string }>("POST", "/linode/instances", {
    ...instanceBody,
    firewall_id: firewall.id,
    interface_generation: "legacy_config",
  });
  defer(() => linode("DELETE", `/linode/instances/${instance.id}`));

  const makeRecords = async (): Promise<void> => {
    const zones = await cloudflare<{ result: [{ id: string }] }>("GET", `/zones?name=${tenant.spec.baseDomain}`);
    const path = `/zones/${zones.result[0].id}/dns_records`;
    const planned = planRecords(namesOf(tenant.spec, tenant.plan.server), ["A", "AAAA"], undefined);
    for (const { name, type } of recordsToAdd(planned, [])) {
      const content = type === "A" ? instance.ipv4[0] : instance.ipv6.split("/")[0];
      const { result } = await cloudflare<{ result: { id: string } }>("POST", path, { name, type, content, ttl: 60 });
      defer(() => cloudflare("DELETE", `${path}/${result.id}`));
    }
  };
  const work = [provision({ id: instance.id, address: instance.ipv4[0], since }), makeRecords()] as const;
  // Neither may still be at work when the cleaning up begins.
  await Promise.allSettled(work);
  return (await Promise.all(work))[0];
}

/** Shuts a server down, and returns the name of a private image of its disk. */
export async function captureImage(context: LabContext, id: number, defer: Defer): Promise<string> {
  const linode = linodeApi(context);
  const reach = (path: string, wanted: string): Promise<unknown> =>
    waitFor(
      `${path} to be ${wanted}`,
      120,
      async () => (await linode<{ status: string }>("GET", path)).status === wanted,
    );
  const server = `/linode/instances/${id}`;
  await linode("POST", `${server}/shutdown`, {});
  await reach(server, "offline");
  const disks = await linode<{ data: { id: number; filesystem: string }[] }>("GET", `${server}/disks`);
  const disk = disks.data.find(({ filesystem }) => filesystem === "ext4");
  const image = await linode<{ id: string }>("POST", "/images", { disk_id: disk?.id, cloud_init: true });
  defer(() => linode("DELETE", `/images/${image.id}`));
  await reach(`/images/${image.id}`, "available");
  return image.id;
}
