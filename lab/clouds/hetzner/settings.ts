/** What can be set on a server that exists. The lab remembers these, and its guests notice none of them. */
import { z } from "zod";
import { found, type Routes } from "../api";
import { parse } from "./conventions";
import type { Project, Server } from "./project";

const protection = z
  .object({ delete: z.boolean(), rebuild: z.boolean() })
  .refine((wanted) => wanted.delete === wanted.rebuild, "delete and rebuild must have the same value");

// The lab keeps no placement groups or networks: any id will do.
const ACTIONS: Record<string, (body: unknown) => Partial<Server>> = {
  enable_backup: () => ({ backup_window: "22-02" }),
  disable_backup: () => ({ backup_window: null }),
  change_protection: (body) => ({ protection: parse(protection, body) }),
  add_to_placement_group: (body) => ({
    placement_group: { id: parse(z.object({ placement_group: z.int() }), body).placement_group },
  }),
  remove_from_placement_group: () => ({ placement_group: null }),
  attach_to_network: (body) => ({
    private_net: [parse(z.object({ network: z.int(), ip: z.ipv4().default("10.0.0.2") }), body)],
  }),
  detach_from_network: () => ({ private_net: [] }),
};

export function settingRoutes(project: Project): Routes {
  return {
    [`POST /servers/*/actions/(${Object.keys(ACTIONS).join("|")})`]: ({ body }, id, command) => {
      Object.assign(found(project.servers.get(Number(id)), "server not found"), found(ACTIONS[command])(body));
      return { status: 201, body: { action: project.start(command, async () => undefined) } };
    },
  };
}
