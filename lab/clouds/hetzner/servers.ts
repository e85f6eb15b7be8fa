import { randomBytes } from "node:crypto";
import { z } from "zod";
import { found, type Reply, type Routes } from "../api";
import { cannotBoot } from "../machines";
import type { Source } from "../world";
import { describeImage, IMAGES, LOCATIONS, SERVER_TYPES } from "./catalog";
import {
  edit,
  invalid,
  labels,
  list,
  lookUp,
  parse,
  reference,
  refusal,
  requireUniqueName,
  type Entity,
} from "./conventions";
import { machineOf, snapshotOf, type Action, type Project, type Server } from "./project";

const name = z.string().max(63).regex(z.regexes.hostname, "must be a valid host name");

const creation = z.object({
  name,
  server_type: reference,
  image: reference,
  location: reference.default("fsn1"),
  user_data: z
    .string()
    .refine((text) => Buffer.byteLength(text) <= 32 * 1024, "must be at most 32 KiB")
    .optional(),
  ssh_keys: z.array(reference).default([]),
  firewalls: z
    .array(z.object({ firewall: z.int() }))
    .max(5)
    .default([]),
  labels: labels.default({}),
});

function existing<T extends Entity>(field: string, all: Iterable<T>, wanted: number | string): T {
  const entity = lookUp(all, wanted);
  if (!entity) throw invalid(field, `${wanted} not found`);
  return entity;
}

function typeAt(location: Entity, wanted: number | string): Server["server_type"] {
  const type = existing("server_type", SERVER_TYPES, wanted);
  const offer = lookUp(type.locations, location.id);
  if (!offer || offer.deprecation) throw invalid("server_type", "unsupported location for server type");
  if (!offer.available) throw refusal(412, "resource_unavailable", "error during placement");
  return type;
}

function imageFor(project: Project, type: Server["server_type"], wanted: number | string): [Entity, Source] {
  const own = lookUp(project.snapshots.values(), wanted);
  const suite = own && project.suites.get(own);
  if (!own || !suite) {
    const stock = existing("image", IMAGES, wanted);
    if (stock.deprecated) throw invalid("image", "image is no longer available");
    if (!stock.suite) throw invalid("image", cannotBoot(stock));
    return [describeImage(stock, type.architecture), { suite: stock.suite }];
  }
  if (own.status !== "available") throw invalid("image", "image is not available");
  if (own.architecture !== type.architecture) throw invalid("image", "image and server type differ in architecture");
  if (own.disk_size > type.disk) throw invalid("image", "image disk is bigger than server type disk");
  return [own, { suite, snapshot: snapshotOf(own) }];
}

async function create(project: Project, body: unknown): Promise<Reply> {
  const wanted = parse(creation, body);
  const location = existing("location", LOCATIONS, wanted.location);
  const type = typeAt(location, wanted.server_type);
  const [image, source] = imageFor(project, type, wanted.image);
  const rootKeys = wanted.ssh_keys.map((key) => existing("ssh_keys", project.sshKeys.values(), key).public_key);
  const firewalls = wanted.firewalls.map(({ firewall }) => existing("firewalls", project.firewalls.values(), firewall));
  requireUniqueName(wanted.name, project.servers.values());

  const rootPassword = rootKeys.length === 0 ? randomBytes(15).toString("base64url") : undefined;
  const server: Server = {
    ...project.identity(),
    name: wanted.name,
    labels: wanted.labels,
    status: "initializing",
    server_type: type,
    location,
    image,
    primary_disk_size: type.disk,
    backup_window: null,
    protection: { delete: false, rebuild: false },
    placement_group: null,
    private_net: [],
    public_net: { ipv4: null, ipv6: null, firewalls: firewalls.map(({ id }) => ({ id, status: "applied" })) },
  };
  // Listed from this moment, so that a client which never hears the reply can still find it.
  project.servers.set(server.id, server);
  project.suites.set(server, source.suite);
  try {
    const { ipv4, ipv6 } = await project.machines.create({
      id: machineOf(server),
      hostname: server.name,
      ...source,
      userData: wanted.user_data,
      rootKeys,
      rootPassword,
      firewall: project.allowedInto(server),
    });
    Object.assign(server.public_net, { ipv4: { ip: ipv4 }, ipv6: { ip: ipv6.replace(/::1$/, "::/64") } });
  } catch (error) {
    project.servers.delete(server.id);
    throw error;
  }
  const action = project.start("create_server", async () => {
    if (server.status === "initializing") server.status = "running";
  });
  return { status: 201, body: { server, action, next_actions: [], root_password: rootPassword ?? null } };
}

export function serverRoutes(project: Project): Routes {
  const get = (id: string): Server => found(project.servers.get(Number(id)), "server not found");
  const act = (server: Server, command: string, work: () => Promise<unknown>): Reply => ({
    status: 201,
    body: { action: project.start(command, work, server) },
  });
  const boot = async (server: Server): Promise<void> => {
    await project.machines.reboot(machineOf(server));
    if (server.status === "off") server.status = "running";
  };

  return {
    "GET /servers": (call) => list(call, "servers", project.servers.values()),
    "GET /servers/*": (_, id) => ({ body: { server: get(id) } }),
    "GET /servers/*/actions": ({ query }, id) => {
      const isWanted = ({ status, resources }: Action): boolean =>
        resources.some((resource) => resource.id === get(id).id) && status === (query.get("status") ?? status);
      return { body: { actions: [...project.actions.values()].filter(isWanted) } };
    },
    "POST /servers": ({ body }) => create(project, body),
    "PUT /servers/*": ({ body }, id) => ({ body: { server: edit(get(id), project.servers.values(), name, body) } }),
    // The action only presses the button, so it ends before the server is off.
    "POST /servers/*/actions/shutdown": (_, id) => {
      const server = get(id);
      const markOff = (): void => void (server.status === "running" && (server.status = "off"));
      return act(
        server,
        "shutdown_server",
        async () => void project.machines.shutDown(machineOf(server)).then(markOff, console.error),
      );
    },
    // The guest goes on running until the reboot that turns it "on".
    "POST /servers/*/actions/poweroff": (_, id) => {
      const server = get(id);
      return act(server, "stop_server", async () => (server.status = "off"));
    },
    "POST /servers/*/actions/(poweron|reboot|reset)": (_, id, verb) => {
      const server = get(id);
      const isOn = verb === "poweron" && server.status !== "off";
      return act(server, `${verb === "poweron" ? "start" : verb}_server`, async () => isOn || boot(server));
    },
    "POST /servers/*/actions/change_type": ({ body }, id) => {
      const server = get(id);
      const wanted = parse(z.object({ server_type: reference, upgrade_disk: z.boolean() }), body);
      const type = typeAt(server.location, wanted.server_type);
      if (server.status !== "off") throw refusal(409, "server_not_stopped", "server must be stopped first");
      if (type.disk < server.primary_disk_size) {
        throw refusal(422, "invalid_server_type", "the server's disk is too big for this server type");
      }
      if (type.architecture !== server.server_type.architecture) {
        throw refusal(422, "invalid_server_type", "the server type has another architecture");
      }
      server.server_type = type;
      if (wanted.upgrade_disk) server.primary_disk_size = type.disk;
      return act(server, "change_server_type", () => boot(server));
    },
    "DELETE /servers/*": (_, id) => {
      const server = get(id);
      if (server.protection.delete) throw refusal(423, "protected", "server deletion is protected");
      server.status = "deleting";
      const action = project.start("delete_server", async () => {
        await project.machines.remove(machineOf(server));
        project.servers.delete(server.id);
      });
      return { body: { action } };
    },
  };
}
