import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { ifPresent } from "../../core/files";
import { backendFolder } from "../../engine/settings";
import type { Session } from "../shared/session";

/** Removing a stack leaves its last state behind, under its name and `.bak`. Only files and the database show that. */
async function removedStacks({ env, database }: Pick<Session, "env" | "database">): Promise<string[]> {
  if (database) {
    const { rows } = await database.query<{ base64: string }>(
      `SELECT data->>'data' AS base64 FROM pulumi_state old WHERE key LIKE '.pulumi/stacks/%.json.bak'
       AND NOT EXISTS (SELECT FROM pulumi_state WHERE key = left(old.key, -length('.bak')))`,
    );
    return rows.map(({ base64 }) => Buffer.from(base64, "base64").toString());
  }
  const backend = backendFolder(env);
  if (backend === undefined) return [];
  const folder = join(backend, ".pulumi", "stacks");
  const files = new Set(ifPresent(() => readdirSync(folder, { recursive: true, encoding: "utf8" })));
  return [...files]
    .filter((file) => file.endsWith(".json.bak") && !files.has(file.replace(/\.bak$/, "")))
    .flatMap((file) => ifPresent(() => readFileSync(join(folder, file), "utf8")) ?? []);
}

/** The ids of the tenants whose stacks are known to have been removed from this backend. An older copy of it has none of the newer. */
export async function removedTenants(session: Pick<Session, "env" | "database">): Promise<Set<unknown>> {
  const idsIn = (text: string): unknown[] => [...text.matchAll(/"hex":\s*"([0-9a-f]{16})"/g)].map(([, id]) => id);
  return new Set((await removedStacks(session)).flatMap(idsIn));
}
