/** A signed statement that a log verified, which someone without the audit key can check. */
import { type KeyObject, createHash, createPublicKey, sign } from "node:crypto";
import { lstatSync, mkdtempSync, renameSync, rmSync, rmdirSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { join, resolve } from "node:path";
import { InputError, messageOf, throwIfAborted, unlessThrows } from "../core/errors";
import { makeFolder } from "../core/files";
import type { Environment } from "../core/home";
import { ed25519FromSeed } from "../core/key-pair";
import { ORIGIN, headOf } from "./chain";
import { AuditError } from "./errors";
import { auditKeyPath, auditKeys } from "./key";
import type { AuditLog, Head, Verdict } from "./log";
import { deriveKey } from "./signer";

export const PROOF_FILES = ["audit.jsonl", "statement.json", "statement.sig", "public.pem"] as const;
const [LOG, STATEMENT, SIGNATURE, PUBLIC_KEY] = PROOF_FILES;

export interface ProofStatement {
  v: 1;
  tenant: string;
  /** By the signer's clock, in ISO 8601. */
  time: string;
  head: Head;
  /** Of `audit.jsonl`, in hex. */
  sha256: string;
  records: number;
  /** `restarted` if the chain began after an earlier one was lost. */
  verdict: Verdict["verdict"];
  /** The newest record that the stack knew, or null if the log was held against no stack. */
  stack_head: number | null;
  dry_run?: true;
}

export interface Proof {
  folder: string;
  statement: ProofStatement;
  /** As PEM. */
  publicKey: string;
}

/** Derived one way from the audit key, so every machine that has that has this, and this gives nothing of that away. */
function signingKey(env: Environment): KeyObject {
  const keys = auditKeys(env);
  if (!keys) {
    const fix = "The first `up` makes one. If another machine has this installation's, bring that over.";
    throw new AuditError("no-key", `There is no audit key at ${auditKeyPath(env)}. ${fix}`);
  }
  return ed25519FromSeed(deriveKey(keys.next ?? keys.key, "hiveforge audit proof v1"));
}

const pemOf = (key: KeyObject): string => createPublicKey(key).export({ type: "spki", format: "pem" }).toString();

/** The key that checks this installation's proofs, as PEM. It changes only with the audit key. */
export function auditPublicKey({ env = process.env }: { env?: Environment } = {}): string {
  return pemOf(signingKey(env));
}

function refuseBroken({ ok, verdict, message }: Verdict): void {
  if (!ok) throw new AuditError(verdict === "wrong-key" ? verdict : "altered", `Nothing was signed. ${message}`);
}

/** Copies the very lines that it verifies, so nothing that is written meanwhile can get into the copy unchecked. */
async function copyVerified(log: AuditLog, path: string, signal?: AbortSignal): Promise<ProofStatement> {
  const [hash, file] = [createHash("sha256"), await open(path, "wx", 0o600)];
  let head = ORIGIN;
  const copying = log.verifyChain(async (line, record) => {
    throwIfAborted(signal);
    const bytes = Buffer.concat([line, Buffer.from("\n")]);
    hash.update(bytes);
    head = headOf(record);
    await file.writeFile(bytes);
  });
  const found = await copying.finally(() => file.close());
  refuseBroken(found);
  const { records, verdict, stackHead } = found;
  return {
    ...{ v: 1, tenant: log.tenant, time: new Date().toISOString(), head, sha256: hash.digest("hex") },
    ...{ records, verdict, stack_head: stackHead, ...(log.isDryRun && { dry_run: true }) },
  };
}

/** Makes the folder if it is missing, and in it a private one for the drafts. */
function prepare(folder: string): { drafts: string; isNew: boolean } {
  try {
    const isNew = makeFolder(folder);
    return { drafts: mkdtempSync(join(folder, ".proof-")), isNew };
  } catch (error) {
    throw InputError.at("--to", `${folder} cannot be made or written to (${messageOf(error)}). Name another folder.`);
  }
}

/** It overwrites nothing, and writes nothing for a log that does not verify. The proof's last record says that it was made. */
export async function writeProof(log: AuditLog, to: string, env: Environment, signal?: AbortSignal): Promise<Proof> {
  if (!to) throw InputError.at("--to", "Give the folder for the proof.");
  const [folder, key] = [resolve(to), signingKey(env)];
  const taken = PROOF_FILES.map((name) => join(folder, name)).find((path) => unlessThrows(() => lstatSync(path)));
  if (taken) throw InputError.at("--to", `${taken} is there already. Name a new folder.`);
  // Before the append, which would mend a torn line or a lost checkpoint.
  refuseBroken(await log.verifyChain());
  const { drafts, isNew } = prepare(folder);
  try {
    await log.append({ kind: "operation", operation: "prove" });
    const statement = await copyVerified(log, join(drafts, LOG), signal);
    const [text, publicKey] = [`${JSON.stringify(statement, null, 2)}\n`, pemOf(key)];
    writeFileSync(join(drafts, STATEMENT), text);
    writeFileSync(join(drafts, SIGNATURE), sign(null, Buffer.from(text), key));
    writeFileSync(join(drafts, PUBLIC_KEY), publicKey);
    for (const name of PROOF_FILES) renameSync(join(drafts, name), join(folder, name));
    return { folder, statement, publicKey };
  } finally {
    rmSync(drafts, { recursive: true, force: true });
    // This removes only a folder that is still empty.
    if (isNew) unlessThrows(() => rmdirSync(folder));
  }
}
