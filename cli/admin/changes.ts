/* The commands that sign a new revision of the record. */
import type { Command } from "commander";
import { InputError } from "../../core/errors";
import { type Published, addAdmin, publish, removeAdmin, setPolicy } from "../../enrollment/admin/change";
import type { Committed } from "../../enrollment/admin/commit";
import { readTokenCertificates } from "../../enrollment/admin/input";
import { organisationFile } from "../../enrollment/paths";
import { EXIT, type Invocation } from "../invocation";
import { MANIFEST } from "../manifest";
import { collect, jsonOption } from "../options";
import { green, table } from "../output/text";
import { type TokenFlags, tokenAccess, withToken } from "../pkcs11";
import {
  type PolicyFlags,
  type StorageFlags,
  imagesOf,
  newStorageOf,
  policyOf,
  storageOf,
  withPolicy,
  withStorage,
} from "./flags";
import { nodeRows, nodesToReview, organisationRows, summaryOf } from "./report";

const { version } = MANIFEST;
const signed = (command: Command): Command => withToken(command.addOption(jsonOption()));

export function defineCreate(command: Command, invocation: Invocation): void {
  type Flags = { admin: string } & StorageFlags & PolicyFlags & TokenFlags;
  command
    .description("Create an organisation and its CA, and publish its gateway. The token's holder is its first admin.")
    .argument("<name>", "the organisation's")
    .requiredOption("--admin <name>", "the token's holder");
  signed(withPolicy(withStorage(command))).action(async (name: string, flags: Flags) => {
    const storage = storageOf(invocation.env, flags);
    if (!storage) throw InputError.at("--store", "is required. Give it once for each folder or bucket.");
    const wanted = { name, admin: flags.admin, storage, policy: policyOf(flags), version };
    const { createOrganisation } = await import("../../enrollment/admin/create.js");
    report(invocation, `${name} is created.`, await createOrganisation(tokenAccess(invocation, flags), wanted));
    invocation.err.line(
      `Back up ${organisationFile(invocation.env)}, and add a second admin: a lost last token cannot be replaced.`,
    );
  });
}

export function definePublish(command: Command, invocation: Invocation): void {
  type Flags = { preboot?: string[]; generation?: string[]; remove?: string[]; newCa?: boolean } & StorageFlags &
    TokenFlags;
  command
    .description("Publish this hiveforge's gateway and the images, under a new key. Images that are not named stay.")
    .option("--preboot <name=file>", "add or replace a preboot UKI", collect)
    .option("--generation <name=file>", "add or replace a generation's UKI", collect)
    .option("--remove <name>", "drop an image", collect)
    .option("--new-ca", "replace the CA too, as removing an admin does");
  signed(withStorage(command)).action(async (flags: Flags) => {
    const { env } = invocation;
    const add = [...imagesOf(env, "preboot", flags.preboot), ...imagesOf(env, "generation", flags.generation)];
    const wanted = { add, remove: flags.remove, storage: newStorageOf(env, flags), newCa: flags.newCa, version };
    report(invocation, "Published. The next window serves it.", await publish(tokenAccess(invocation, flags), wanted));
  });
}

export function definePolicy(command: Command, invocation: Invocation): void {
  command.description("Change the policy. An open window closes, since it was opened under the old one.");
  signed(withPolicy(command)).action(async (flags: PolicyFlags & TokenFlags) => {
    const changes = policyOf(flags);
    if (Object.keys(changes).length === 0) {
      throw InputError.at("usage", "Name what to change. `hiveforge-admin status` shows the policy.");
    }
    report(invocation, "The policy is set.", await setPolicy(tokenAccess(invocation, flags), changes));
  });
}

export function defineAddAdmin(command: Command, invocation: Invocation): void {
  command
    .description("Make another token an admin's. It takes the token of somebody who is one.")
    .argument("<name>", "the new admin's")
    .argument("<file>", "what `hiveforge-admin certificate` printed for their token");
  signed(command).action(async (name: string, file: string, flags: TokenFlags) => {
    const added = { name, ...readTokenCertificates(file) };
    report(invocation, `${name} is an admin.`, await addAdmin(tokenAccess(invocation, flags), added));
  });
}

export function defineRemoveAdmin(command: Command, invocation: Invocation): void {
  command
    .description(
      "Shut an admin out: replace the CA, cancel their pending nodes, and list the members that they admitted.",
    )
    .argument("<name>", "the admin's");
  signed(withStorage(command)).action(async (name: string, flags: StorageFlags & TokenFlags) => {
    const storage = newStorageOf(invocation.env, flags);
    const done = await removeAdmin(tokenAccess(invocation, flags), name, { storage, version });
    report(invocation, `${name} is no longer an admin.`, done);
  });
}

function report(invocation: Invocation, headline: string, done: Committed & Partial<Published>): void {
  const { organisation, unfinished, abandoned, images, faults = [], caReplaced, cancelled } = done;
  const nodes = { cancelled, ...nodesToReview(invocation.env, organisation) };
  for (const { message } of faults) invocation.err.warn(`Before this change: ${message}`);
  for (const { message } of abandoned) invocation.err.warn(`${message} Delete its old shards by hand.`);
  const rows = [
    ...organisationRows(organisation),
    ...(images ?? []).map(({ kind, name, digest }) => ["Image", `${kind} ${name} ${digest}`]),
    ...nodeRows(nodes),
  ];
  const result = { ...summaryOf(organisation), images, unfinished, caReplaced, ...nodes };
  invocation.report(result, [[green("✓ "), headline], ...table(rows)]);
  if (caReplaced) {
    invocation.err.line(
      cancelled
        ? "The CA is replaced. Members move to it when they next reach a guard or a window: see `hiveforge enroll list`."
        : "The CA is replaced. If another machine keeps the nodes, run `hiveforge-admin publish` there now, so that they move to it.",
    );
    if (images?.some(({ kind }) => kind === "preboot")) {
      invocation.err.line(
        "The published preboot starts from the old CA. Build and publish a new one for new machines.",
      );
    }
  }
  if (unfinished.length === 0) return;
  for (const { message } of unfinished) invocation.err.warn(message);
  invocation.err.line(
    "The change is made, but a store lacks it and may hold old shards. Repair that, and run `hiveforge-admin publish`.",
  );
  invocation.exitCode = EXIT.failed;
}
