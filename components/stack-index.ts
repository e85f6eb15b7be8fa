/* Which tenants each stack holds, and under which names. It is only a cache, which saves reading every stack. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseObject } from "../core/data";
import { sha256Hex } from "../core/digest";
import { replaceFile } from "../core/files";
import { homeOf, privateFolder } from "../core/home";
import type { Backend } from "../engine/backend";
import { withoutWrappers } from "../engine/checkpoint";
import { pulumiSettings } from "../engine/settings";
import type { ListedStack } from "../engine/storage/storage";
import type { Claim } from "../spec/domain-claims";
import { dynamicType } from "./resource-names";

export interface IndexedStack extends ListedStack {
  /** One for each tenant. Of a stack that cannot be read, what it held when it last could be. */
  claims: Claim[];
  /** Why it cannot be read. */
  failure?: { error: unknown };
}

type Index = Record<string, Pick<IndexedStack, "stamp" | "claims">>;

const KEY = "hiveforge-index.json";

/** A database keeps its index itself, so that a new machine, such as a CI runner, need not read every stack. */
function storageOf({ env, rows, objects }: Backend): {
  read(): Promise<Buffer | undefined>;
  write(text: string): Promise<void>;
} {
  if (rows && objects) return { read: () => objects.read(KEY), write: (text) => objects.write(KEY, text) };
  const backendId = sha256Hex(`${pulumiSettings(env).PULUMI_BACKEND_URL}`).slice(0, 16);
  const [folder, file] = [join(homeOf(env), "index"), `${backendId}-stacks.json`];
  return {
    read: async () => readFileSync(join(folder, file)),
    write: async (text) => replaceFile(join(privateFolder(folder), file), text),
  };
}

async function claimsOfStack(backend: Backend, name: string): Promise<Claim[]> {
  const { resources = [] } = (await backend.export(name, false)).deployment;
  return resources.flatMap(({ type, outputs }) => {
    if (type !== dynamicType("Charter")) return [];
    const { slug, baseDomain, domains } = withoutWrappers(outputs?.outline) as Claim;
    return [{ slug, baseDomain, domains }];
  });
}

/** Reads only the stacks whose stamps have changed. */
export async function indexStacks(backend: Backend, listed: readonly ListedStack[]): Promise<IndexedStack[]> {
  if (listed.length === 0) return [];
  const storage = storageOf(backend);
  const saved = (await storage.read().catch(() => undefined))?.toString() ?? "";
  const [known, stacks] = [(parseObject(saved) ?? {}) as Index, [] as IndexedStack[]];
  let hasChanged = Object.keys(known).length !== listed.length;
  for (const { name, stamp } of listed) {
    const entry = known[name];
    try {
      stacks.push({ name, stamp, claims: entry?.stamp === stamp ? entry.claims : await claimsOfStack(backend, name) });
    } catch (error) {
      // With no stamp, it is read again the next time.
      stacks.push({ name, stamp: "", claims: entry?.claims ?? [], failure: { error } });
    }
    hasChanged ||= stacks.at(-1)?.stamp !== entry?.stamp;
  }
  if (!hasChanged) return stacks;
  const index: Index = Object.fromEntries(stacks.map(({ name, stamp, claims }) => [name, { stamp, claims }]));
  // A reviewer's home or database may be read-only.
  await storage.write(JSON.stringify(index)).catch(() => undefined);
  return stacks;
}
