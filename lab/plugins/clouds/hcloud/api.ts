import { randomBytes } from "node:crypto";
import { z } from "zod";
import { poll } from "../../../../core/retry";
import type { Action } from "../../../clouds/hetzner/project";
import type { Context, ResourceType } from "../../protocol/types";
import { clientOf, setting, type Client } from "../client";

export function api({ config, timeout }: Pick<Context, "config"> & Partial<Context>): Client {
  const token = setting(config, "token", "HCLOUD_TOKEN");
  if (token.length !== 64) throw new Error("entered token is invalid (must be exactly 64 characters long)");
  return clientOf({
    url: setting(config, "endpoint", "HCLOUD_ENDPOINT"),
    token,
    signal: timeout,
    retries: (status, body) => ([429, 502, 504].includes(status) || body.includes('"conflict"') ? 5 : 0),
    describe(_, body) {
      const { error } = JSON.parse(body) as { error: { code: string; message: string } };
      return `${error.message} (${error.code})`;
    },
  });
}

export interface Started {
  action?: Action;
  actions?: Action[];
}

export async function awaitActions(call: Client, started: Started): Promise<void> {
  for (let action of started.actions ?? (started.action ? [started.action] : [])) {
    const hasEnded = async (attempt: number): Promise<boolean> => {
      if (attempt > 1) ({ action } = await call<{ action: Action }>("GET", `/actions/${action.id}`));
      return action.status !== "running";
    };
    await poll(hasEnded, { delayMs: (attempt) => Math.min(10 * 2 ** attempt, 500) });
    if (action.error) throw new Error(`${action.error.message} (${action.error.code}, ${action.id})`);
  }
}

/** Starts an action and waits for it. */
export async function act(call: Client, path: string, body?: object): Promise<void> {
  await awaitActions(call, await call<Started>("POST", path, body));
}

export const servers = (ids: number[]): object[] => ids.map((id) => ({ type: "server", server: { id } }));

export const named = {
  name: z.string(),
  labels: z.record(z.string(), z.string()).optional(),
  __defaults: z.array(z.string()).optional(),
};

/** A resource without a name gets a random one. With a name of the user's, a replacement deletes the old one first. */
export const autonaming: Pick<ResourceType, "fill" | "deletesBeforeReplacing"> = {
  fill(news, olds, name) {
    if (news.name !== undefined) return news;
    const made = olds.__defaults ? olds.name : `${name}-${randomBytes(4).toString("hex").slice(1)}`;
    return { ...news, name: made, __defaults: ["name"] };
  },
  deletesBeforeReplacing: (inputs) => !inputs.__defaults,
};
