import { z } from "zod";
import { sized } from "./conventions";

const id = z.int().nullish();
const text = z.string().nullish();

/** A configuration profile: what an instance boots, and with which disks, volumes and networks. */
export const configSchema = z.object({
  label: sized(1, 48),
  comments: z.string(),
  kernel: z.string(),
  memory_limit: z.int(),
  root_device: z.string(),
  run_level: z.enum(["default", "single", "binbash"]),
  virt_mode: z.enum(["paravirt", "fullvirt"]),
  helpers: z.record(z.string(), z.boolean()),
  devices: z.record(z.string(), z.object({ disk_id: id, volume_id: id }).nullable()),
  interfaces: z
    .array(z.object({ purpose: z.enum(["public", "vlan", "vpc"]), label: text, ipam_address: text, subnet_id: id }))
    .nullable(),
});

export type Config = z.infer<typeof configSchema> & { id: number };
