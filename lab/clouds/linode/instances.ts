import { z } from "zod";
import { rateLimit, type Routes } from "../api";
import { cannotBoot, PUBLIC_KEY } from "../machines";
import type { Source } from "../world";
import { enforcedBy, machineOf, snapshotOf, type Account, type Instance } from "./account";
import { IMAGES, region, specsOf } from "./catalog";
import { invalid, label, list, parse, requireUniqueLabel, sized, tags, timestamp } from "./conventions";
import { DEFAULT_SETTINGS } from "./settings";
import { addStorage } from "./storage";

const MAX_USER_DATA_BYTES = 16_384;

const isStrong = (password: string): boolean =>
  new Set(password).size >= 6 &&
  [/[a-z]/, /[A-Z]/, /\d/, /[^a-z\d]/i].filter((kind) => kind.test(password)).length >= 2;

const creation = z.object({
  label: label(64).optional(),
  region,
  type: z.string(),
  image: z.string(),
  root_pass: sized(7, 128).refine(isStrong, "Password does not meet strength requirement."),
  authorized_keys: z
    .array(z.string().regex(PUBLIC_KEY, "SSH Key must be one line: a key type, then the key"))
    .default([]),
  tags: tags.default([]),
  firewall_id: z.int().optional(),
  interface_generation: z.enum(["legacy_config", "linode"]).optional(),
  metadata: z
    .object({
      user_data: z
        .base64("Must be base64-encoded")
        .refine(
          (text) => Buffer.byteLength(text, "base64") <= MAX_USER_DATA_BYTES,
          `Must be at most ${MAX_USER_DATA_BYTES} bytes`,
        )
        .optional(),
    })
    .optional(),
});

function generationOf(account: Account, wanted?: Instance["interface_generation"]): Instance["interface_generation"] {
  const setting = account.settings.interfaces_for_new_linodes;
  const usual = setting.startsWith("linode") ? "linode" : "legacy_config";
  if (wanted && wanted !== usual && setting.endsWith("_only")) {
    throw invalid("interface_generation", "Not allowed by the account's settings");
  }
  return wanted ?? usual;
}

function sourceOf(account: Account, id: string): Source {
  const own = account.images.get(id);
  if (own && own.status !== "available") throw invalid("image", "Image is not available");
  const stock = IMAGES.find(({ name }) => name === id);
  const suite = own ? account.suites.get(own) : stock?.suite;
  if (!suite) throw invalid("image", stock ? cannotBoot(stock) : "No image exists with that ID");
  return { suite, ...(own && { snapshot: snapshotOf(own) }) };
}

async function create(account: Account, body: unknown): Promise<Instance> {
  const wanted = parse(creation, body);
  const specs = specsOf(wanted.type);
  const generation = generationOf(account, wanted.interface_generation);
  const source = sourceOf(account, wanted.image);
  if (wanted.metadata && account.images.get(wanted.image)?.capabilities.includes("cloud-init") === false) {
    throw invalid("metadata", "The image does not support cloud-init");
  }
  const firewall = wanted.firewall_id === undefined ? undefined : account.firewalls.get(wanted.firewall_id);
  if (wanted.firewall_id !== undefined && !firewall) throw invalid("firewall_id", "Firewall not found");
  requireUniqueLabel(wanted.label, [...account.instances.values()], "linodes");

  const id = account.nextId();
  const userData = wanted.metadata?.user_data;
  const instance: Instance = {
    id,
    label: wanted.label ?? `linode${id}`,
    status: "provisioning",
    region: wanted.region,
    type: wanted.type,
    image: wanted.image,
    tags: wanted.tags,
    ipv4: [],
    ipv6: null,
    has_user_data: Boolean(userData),
    specs,
    interface_generation: generation,
    ...DEFAULT_SETTINGS,
    created: timestamp(),
    updated: timestamp(),
  };
  // Listed from this moment, so that a client which never hears the reply can still find it.
  account.instances.set(id, instance);
  account.suites.set(instance, source.suite);
  addStorage(account, instance);
  // With Linode Interfaces and none declared, it is billed but has no address, no firewall and no way to boot.
  if (generation === "linode") return Object.assign(instance, { status: "offline" });
  firewall?.entities.push({ id, type: "linode", label: instance.label });
  try {
    const { ipv4, ipv6 } = await account.machines.create({
      id: machineOf(instance),
      hostname: instance.label,
      ...source,
      userData: userData && Buffer.from(userData, "base64").toString(),
      rootKeys: wanted.authorized_keys,
      rootPassword: wanted.root_pass,
      firewall: enforcedBy(firewall),
    });
    if (instance.status === "provisioning") instance.status = "running";
    return Object.assign(instance, { ipv4: [ipv4], ipv6: `${ipv6}/128` });
  } catch (error) {
    account.forget(instance);
    throw error;
  }
}

export function instanceRoutes(account: Account): Routes {
  const countCreate = rateLimit({ requests: 20, seconds: 15 });
  return {
    "GET /linode/instances": (call) => list(call, [...account.instances.values()]),
    "GET /linode/instances/*": (_, id) => ({ body: account.instance(id) }),
    "GET /linode/instances/*/firewalls": (call, id) => list(call, account.firewallsOf(account.instance(id))),
    "POST /linode/instances": async ({ body }) => {
      countCreate();
      return { body: await create(account, body) };
    },
    "DELETE /linode/instances/*": async (_, id) => {
      const instance = account.instance(id);
      const removing = account.machines.remove(machineOf(instance));
      await account.announce("linode_delete", instance, removing, "deleting", "running");
      account.forget(instance);
      return { body: {} };
    },
  };
}
