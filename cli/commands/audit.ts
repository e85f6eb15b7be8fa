import type { Command } from "commander";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { exportLog } from "../../audit/export";
import type { AuditLog } from "../../audit/log";
import { PROOF_FILES, auditPublicKey, writeProof } from "../../audit/proof";
import { messageOf } from "../../core/errors";
import { readTenant } from "../call-library";
import { confirmBySlug, requireYesOrTerminal } from "../confirm";
import { type LogFlags, findLog, inLab } from "../find-log";
import { mustEnterLab, rerunInLab } from "../in-lab";
import { watchRun } from "../interrupt";
import { EXIT, type Invocation } from "../invocation";
import { aboutTenant, jsonOption } from "../options";
import { bold, green, red, toJson, yellow } from "../output/text";
import { RECORD_HEADING, recordRows } from "../report/records";

type Flags = LogFlags & { to: string };
type RestartFlags = { reason?: string; newKey?: boolean; yes?: boolean };

const CHECK_PROOF = [
  "  openssl pkeyutl -verify -rawin -pubin -inkey public.pem -in statement.json -sigfile statement.sig",
  "  openssl dgst -sha256 audit.jsonl   # must be the statement's sha256",
];

export function define(command: Command, invocation: Invocation): void {
  const subcommand = (
    name: string,
    description: string,
    act: (invocation: Invocation, log: AuditLog, flags: Flags) => Promise<void>,
  ): Command =>
    aboutTenant(command.command(name), "[tenant]")
      .description(description)
      .option("--log <file>", "a log's file, in place of a tenant")
      .option("--dry-run", "the log of the tenant's dry runs")
      .action(async (slug: string | undefined, flags: Flags) =>
        act(invocation, await findLog(invocation, slug, flags), flags),
      );

  command.description("Work with a tenant's tamper-evident log, which outlives the tenant.");
  subcommand("verify", "Check every record's signature and order, and that the log reaches its stack's head.", verify);
  subcommand("show", "Print the records, oldest first. It does not check their signatures.", show);
  const copy = "Copy the log and its checkpoint to files, which `verify --log` reads.";
  subcommand("export", copy, exportTo).requiredOption("--to <file>", "the new file; the checkpoint goes beside it");
  aboutTenant(command.command("prove"))
    .description("Verify the log, and write it with a signed statement that an auditor checks without the audit key.")
    .requiredOption("--to <folder>", "where to write audit.jsonl, statement.json, statement.sig and public.pem")
    .option("--dry-run", "the log of the tenant's dry runs")
    .action((slug: string, flags: Flags) => prove(invocation, slug, flags));
  const aboutKey = (name: string, description: string): Command =>
    command.command(name).description(description).option("--lab", "the local lab's key").addOption(jsonOption());
  aboutKey("public-key", "Print the key that checks this installation's proofs, for an auditor to keep.").action(
    ({ lab }: Flags) => {
      const publicKey = auditPublicKey({ env: lab ? inLab(invocation.env) : invocation.env });
      invocation.report({ publicKey }, publicKey.trimEnd().split("\n"));
    },
  );
  aboutKey("rekey", "Change the audit key for every log. Old records go on verifying.").action(() => rekey(invocation));
  aboutTenant(command.command("restart"))
    .description("Start a new chain that records the loss, when a log or its key is lost for good.")
    .option("--reason <text>", "what happened, for the record")
    .option("--new-key", "with a database: make this machine's audit key the database's, in place of a lost one")
    .option("-y, --yes", "do not ask for the slug")
    .action((slug: string, flags: RestartFlags) => restart(invocation, slug, flags));
}

async function prove(invocation: Invocation, slug: string, flags: Flags): Promise<void> {
  const log = await findLog(invocation, slug, flags);
  const proof = await writeProof(log, flags.to, flags.lab ? inLab(invocation.env) : invocation.env);
  const { records, verdict, stack_head: stackHead } = proof.statement;
  if (verdict === "restarted")
    invocation.err.warn("The chain began after an earlier one was lost. The statement says so.");
  if (stackHead === null && !log.isDryRun)
    invocation.err.warn("The log was held against no stack. The statement says so.");
  invocation.report(proof, [
    [green("✓ "), `Wrote the proof of ${records} records to ${proof.folder}. Check it there with:`],
    ...CHECK_PROOF,
  ]);
}

async function rekey(invocation: Invocation): Promise<void> {
  if (mustEnterLab(invocation)) return rerunInLab(invocation);
  const { rekeyAudit } = await import("../../tenants/audit/rekey.js");
  const result = await watchRun(invocation, "Run `hiveforge audit rekey` again to finish.", (watch) =>
    rekeyAudit({ env: invocation.env, ...watch }),
  );
  const { logs, keyId, oldKeyId, keyFile } = result;
  invocation.report(result, [
    [green("✓ "), `The key ${keyId} has taken the place of ${oldKeyId} in ${logs} ${logs === 1 ? "log" : "logs"}.`],
    keyFile
      ? `It is in ${keyFile}. Back it up, and give it to every other machine.`
      : "Now set HIVEFORGE_AUDIT_KEY to it everywhere, and unset HIVEFORGE_NEW_AUDIT_KEY. Until then the old key is still accepted.",
    "Give auditors the new `hiveforge audit public-key`.",
  ]);
}

async function restart(invocation: Invocation, slug: string, flags: RestartFlags): Promise<void> {
  const { reason, newKey, yes } = flags;
  requireYesOrTerminal(invocation, yes, `restart the log of ${slug}`);
  if (mustEnterLab(invocation)) return rerunInLab(invocation);
  if (!yes) {
    const effect = " for good: its stack will refuse the old log, even if that turns up on another machine.";
    const warning = [red("This gives up "), "the audit log of ", bold(slug), effect];
    await confirmBySlug(invocation, slug, warning, "Nothing was changed.");
  }
  const { restartAuditLog } = await import("../../tenants/audit/restart.js");
  const result = await readTenant(invocation, slug, (options) => restartAuditLog(slug, { ...options, reason, newKey }));
  invocation.report(result, [[green("✓ "), result.message]]);
}

/** `show` and `export` verify nothing, so they warn if the log does not reach the head that the stack recorded. */
function warnIfNotTheStacks({ err }: Invocation, log: AuditLog): Promise<void> {
  return log.requireAnchor().catch((error: unknown) => err.warn(messageOf(error)));
}

async function exportTo(invocation: Invocation, log: AuditLog, { to }: Flags): Promise<void> {
  const written = await exportLog(log, to);
  await warnIfNotTheStacks(invocation, log);
  invocation.report({ ...written, tenant: log.tenant }, [`Wrote ${Object.values(written).join(" and ")}.`]);
}

async function verify(invocation: Invocation, log: AuditLog): Promise<void> {
  const verdict = await log.verifyChain();
  const isWhole = verdict.verdict === "intact" && verdict.stackHead !== null;
  const mark = verdict.ok ? (isWhole ? green : yellow)("✓ ") : red("✗ ");
  invocation.report({ ...verdict, path: log.path, tenant: log.tenant }, [[mark, verdict.message]]);
  if (!verdict.ok) invocation.exitCode = EXIT.failed;
  if (verdict.verdict === "no-checkpoint" && PROOF_FILES.every((name) => existsSync(join(dirname(log.path), name)))) {
    invocation.err.lines([
      "This is a proof, whose statement takes the checkpoint's place. Check it in its folder with:",
      ...CHECK_PROOF,
    ]);
  }
}

async function show(invocation: Invocation, log: AuditLog): Promise<void> {
  const { out, json } = invocation;
  if (!(await log.exists())) throw new Error((await log.verifyChain()).message);
  await warnIfNotTheStacks(invocation, log);
  let shown = 0;
  if (!json) out.line(RECORD_HEADING);
  for await (const record of log.records()) {
    if (json) out.write(`${shown === 0 ? "[" : ","}\n${toJson(record, 0)}`);
    else out.lines(recordRows(record, out.isTerminal ? out.columns : Infinity));
    shown += 1;
    // Waiting for a slow reader keeps a long log out of memory.
    if (shown % 100 === 0) await out.flush();
    if (out.closed) return;
  }
  if (json) out.write(shown === 0 ? "[]\n" : "\n]\n");
}
