/* Writes stacks of a file or PostgreSQL backend without the engine, whose export and import take seconds. */
import { isMapping, mapValues } from "../../core/data";
import type { Environment } from "../../core/home";
import { SECRET_SIGNATURE } from "../checkpoint";
import { CheckpointEditor } from "../checkpoint-editor";
import { encrypt } from "./cipher";
import { asExport, saltOf } from "./decode";
import { stackKey } from "./keys";
import type { BackendObjects } from "./objects";
import { LOCKS, fullNameOf, keyOfStack, partsOf } from "./storage";

/** What the engine keeps beside a stack's file. */
const COMPANIONS = [".attrs", ".bak", ".bak.attrs"];
/** In each of these it has a folder for each stack. */
const FOLDERS = [".pulumi/history/", ".pulumi/backups/", `${LOCKS}organization/`];

function withCiphertexts(value: unknown, key: Buffer): unknown {
  if (Array.isArray(value)) return value.map((item) => withCiphertexts(item, key));
  if (!isMapping(value)) return value;
  const { plaintext, ...rest } = value;
  return SECRET_SIGNATURE in value && typeof plaintext === "string"
    ? { ...rest, ciphertext: encrypt(plaintext, key) }
    : mapValues(value, (item) => withCiphertexts(item, key));
}

/**
 * Stores the stack `from`, changed, as `to`, in one write. The editor sees its secrets encrypted, and may replace them.
 * The caller must keep every engine away from both.
 * @throws If `to` is another stack that exists.
 */
export async function writeEdited(
  { objects, env }: { objects: BackendObjects; env: Environment },
  { from, to = from }: { from: string; to?: string },
  change: (editor: CheckpointEditor) => void,
): Promise<void> {
  const stored = asExport(`${await objects.read(keyOfStack(from))}`);
  const salt = stored && saltOf(stored);
  const key = salt && (await stackKey(salt, env));
  if (!stored || !key) throw new Error(`The stack ${from} is gone, or the passphrase does not open it.`);
  const { deployment, ...format } = stored;
  const editor = new CheckpointEditor(deployment);
  change(editor);
  if (to !== from) editor.moveToStack(partsOf(to).stack);
  const checkpoint = { stack: fullNameOf(to), latest: withCiphertexts(deployment, key) };
  const [path, text] = [keyOfStack(to), JSON.stringify({ ...format, checkpoint })];
  if (to === from) return objects.replace(path, Buffer.from(text));
  await objects.create(path, text);
  if (`${await objects.read(path)}` !== text)
    throw new Error(`Another run has just made the stack ${to}. Run this again.`);
}

/** Removes a stack and every earlier copy of it. The stack goes last, so that a crash leaves something to remove again. */
export async function eraseStack(objects: BackendObjects, name: string): Promise<void> {
  const { project, stack } = partsOf(name);
  const copies = FOLDERS.map((folder) => objects.keysUnder(`${folder}${project}/${stack}/`));
  const key = keyOfStack(name);
  for (const each of [...(await Promise.all(copies)).flat(), ...COMPANIONS.map((suffix) => key + suffix), key]) {
    await objects.remove(each);
  }
}
