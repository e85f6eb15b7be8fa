/* Converts what the engine has stored: the stacks, and every earlier copy of them. */
import { availableParallelism } from "node:os";
import { posix } from "node:path";
import { InputError, throwIfAborted } from "../../core/errors";
import { keyOf } from "../../engine/storage/cipher";
import type { BackendObjects } from "../../engine/storage/objects";
import { EncryptedFile, type Reencrypter, STATE } from "../../engine/storage/reencrypt";
import { LOCKS, STACKS } from "../../engine/storage/storage";
import type { RekeyContext } from "./types";

const ROOT = ".pulumi/";
const STACK_FILE = /\.json(\.gz|\.zst)?$/;
const HISTORY_ENTRY = /\.history\.json(\.gz)?$/;
/** Node.js stretches on four threads, and needs one of them for files. */
const AT_ONCE = Math.min(availableParallelism(), 3);

export async function storedStacks(objects: BackendObjects): Promise<{ name: string; key: string }[]> {
  const keys = (await objects.keysUnder(STACKS)).filter((key) => STACK_FILE.test(key));
  return keys.map((key) => {
    const path = key.slice(STACKS.length).replace(STACK_FILE, "");
    // In the engine's old layout a stack has no project.
    return { name: path.includes("/") ? `organization/${path}` : path, key };
  });
}

export async function readStored(objects: BackendObjects, key: string): Promise<EncryptedFile> {
  return new EncryptedFile((await objects.read(key)) ?? Buffer.alloc(0), STATE);
}

/** It lets the work in hand end before it throws, so that nothing is written after a lock has been released. */
async function inParallel<T>(
  items: readonly T[],
  signal: AbortSignal,
  work: (item: T) => Promise<void>,
): Promise<void> {
  const queue = [...items];
  const drain = async (): Promise<void> => {
    for (let item = queue.shift(); item !== undefined; item = queue.shift()) {
      throwIfAborted(signal);
      await work(item);
    }
  };
  const workers = Array.from({ length: AT_ONCE }, () => drain().finally(() => queue.splice(0)));
  await Promise.allSettled(workers);
  await Promise.all(workers);
}

export interface Survey {
  /** The salts that the passphrases open. */
  salts: Set<string>;
  /** The stacks with secrets that they do not open. */
  foreign: string[];
}

/** Stretches the passphrases for every stack's salt. That is the slow part, and no run has to wait for it. */
export async function surveyStacks(context: RekeyContext, passphrases: readonly string[]): Promise<Survey> {
  const { objects, signal } = context;
  const zstd = (await objects.keysUnder(ROOT)).find((key) => /\.zst(\.bak)?$/.test(key));
  if (zstd) {
    const fix = "Unpack each such file with `zstd -d --rm`, and unset PULUMI_DIY_BACKEND_ZSTD.";
    throw InputError.at(zstd, `is compressed with zstd, which hiveforge cannot convert. ${fix}`);
  }
  const survey: Survey = { salts: new Set(), foreign: [] };
  await inParallel(await storedStacks(objects), signal, async ({ name, key }) => {
    const { salt, hasSecrets } = await readStored(objects, key);
    if (salt && (await keyOf(salt, ...passphrases))) survey.salts.add(salt);
    else if (salt && hasSecrets) survey.foreign.push(name);
  });
  return { ...survey, foreign: survey.foreign.sort() };
}

async function convert(objects: BackendObjects, by: Reencrypter, key: string, salts?: Set<string>): Promise<number> {
  const bytes = await by.convert(await readStored(objects, key), salts);
  if (bytes) await objects.replace(key, bytes);
  return bytes ? 1 : 0;
}

const mayHoldSecrets = (key: string): boolean => !key.endsWith(".attrs") && !key.startsWith(LOCKS);

/** The files that a run may write: the stacks, and the copies beside them. */
export async function convertStacks(
  context: RekeyContext,
  by: Reencrypter,
): Promise<Record<"stacks" | "copies", number>> {
  const { objects, signal } = context;
  const counts = { stacks: 0, copies: 0 };
  await inParallel((await objects.keysUnder(STACKS)).filter(mayHoldSecrets), signal, async (key) => {
    const converted = await convert(objects, by, key);
    counts[STACK_FILE.test(key) ? "stacks" : "copies"] += converted;
  });
  return counts;
}

/** The files that no run writes again. Returns how many were converted. */
export async function convertHistory({ objects, signal }: RekeyContext, by: Reencrypter): Promise<number> {
  const folders = new Map<string, string[]>();
  for (const key of await objects.keysUnder(ROOT)) {
    if (!mayHoldSecrets(key) || key.startsWith(STACKS)) continue;
    const folder = posix.dirname(key);
    if (!folders.get(folder)?.push(key)) folders.set(folder, [key]);
  }
  let count = 0;
  await inParallel([...folders.values()], signal, async (keys) => {
    // An entry's salt is known only from the checkpoints beside it, so those are converted after it.
    const entries = keys.filter((key) => HISTORY_ENTRY.test(key));
    const checkpoints = keys.filter((key) => !HISTORY_ENTRY.test(key));
    const salts = new Set<string>();
    for (const key of entries.length > 0 ? checkpoints : []) {
      const { salt } = await readStored(objects, key);
      if (salt) salts.add(salt);
    }
    for (const key of [...entries, ...checkpoints]) {
      throwIfAborted(signal);
      const converted = await convert(objects, by, key, salts);
      count += converted;
    }
  });
  return count;
}
