import { type Command, Option } from "commander";
import { InputError } from "../../core/errors";
import type { Environment } from "../../core/home";
import { resolvePath } from "../../core/text";
import { readCertificates, storageFrom } from "../../enrollment/admin/input";
import type { ImageFile } from "../../enrollment/boot/images";
import { loadOrganisation } from "../../enrollment/organisation/file";
import type { Policy, Storage } from "../../enrollment/organisation/record";
import { collect } from "../options";
import { parseSeconds } from "../seconds";

export interface StorageFlags {
  store?: string[];
  needed?: string;
}

export interface PolicyFlags extends Partial<Pick<Policy, "serve" | "signing">> {
  window?: string;
  cloudToken?: string;
  buildCertificate?: string[];
}

export function withStorage(command: Command): Command {
  return command
    .option("--store <place>", "a folder, or s3:https://HOST/BUCKET; once for each store", collect)
    .option("--needed <count>", "how many of the stores suffice (default: a majority)");
}

/** Undefined if the stores are to stay as they are. */
export function storageOf(env: Environment, { store, needed }: StorageFlags): Storage | undefined {
  if (needed !== undefined && !/^\d+$/.test(needed)) throw InputError.at("--needed", "must be a whole number.");
  if (!store && needed !== undefined) throw InputError.at("--needed", "goes with --store, given for every store.");
  return store && storageFrom(env, store, needed === undefined ? undefined : Number(needed));
}

/** `--store` replaces the list. One that is meant as an addition would leave the only shard, and delete the others. */
export function newStorageOf(env: Environment, flags: StorageFlags): Storage | undefined {
  const wanted = storageOf(env, flags);
  if (!wanted || flags.needed !== undefined) return wanted;
  const { storage: now } = loadOrganisation(env);
  const spare = ({ stores, needed }: Storage): number => stores.length - needed;
  if (spare(wanted) >= spare(now)) return wanted;
  throw InputError.at(
    "--store",
    `replaces the whole list, and of the new one ${spare(wanted)} could be lost instead of ${spare(now)}. Name every store ` +
      `that is to stay (now: ${now.stores.join(", ")}), or confirm with --needed ${wanted.needed}.`,
  );
}

export function withPolicy(command: Command): Command {
  const serve = new Option("--serve <until>", "a window closes when the token is pulled, or serves out its time");
  return command
    .addOption(serve.choices(["token", "timed"]))
    .option("--window <time>", "the longest that a window stays open, such as 1h")
    .option("--cloud-token <time>", "the longest that a cloud token lasts, such as 10m")
    .addOption(new Option("--signing <by>", "who signs images").choices(["build", "provisioner"]))
    .option("--build-certificate <file>", "one with which builds sign; those given replace all others", collect);
}

export function policyOf({ serve, signing, window, cloudToken, buildCertificate }: PolicyFlags): Partial<Policy> {
  return {
    ...(serve && { serve }),
    ...(signing && { signing }),
    ...(window !== undefined && { windowSeconds: parseSeconds(window, "--window") }),
    ...(cloudToken !== undefined && { cloudTokenSeconds: parseSeconds(cloudToken, "--cloud-token") }),
    ...(buildCertificate && { buildCertificates: buildCertificate.flatMap(readCertificates) }),
  };
}

export function imagesOf(env: Environment, kind: ImageFile["kind"], given: readonly string[] = []): ImageFile[] {
  return given.map((text) => {
    const [, name, path] = /^([^=]+)=(.+)$/s.exec(text) ?? [];
    if (!name || !path) throw InputError.at(`--${kind}`, `write it as NAME=FILE, not ${JSON.stringify(text)}.`);
    return { kind, name, path: resolvePath(path, process.cwd(), env) };
  });
}
