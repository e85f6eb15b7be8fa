import type { Command } from "commander";
import { windowFolder } from "../../enrollment/paths";
import { promptingForTouch } from "../../enrollment/token/touch";
import { clearCrashedWindow } from "../../enrollment/window/claim";
import { mintCloudToken, revokeMember, windowStatus } from "../../enrollment/window/client";
import { closeWindow } from "../../enrollment/window/close";
import { callWindow } from "../../enrollment/window/socket";
import type { Invocation } from "../invocation";
import { subcommand } from "../options";
import { listing, table } from "../output/text";
import { touchPrompt } from "../pkcs11";
import { windowLines } from "../report/window";
import { secondsOf } from "../seconds";
import { defineGuard } from "./enroll-guard";
import { defineMaintain } from "./enroll-maintain";
import { defineOpen } from "./enroll-open";

export function define(command: Command, invocation: Invocation): void {
  command.description("Add machines to an organisation, through a window that an admin's hardware token holds open.");
  defineOpen(subcommand(command, "open", "Open a window, and serve until it closes."), invocation);
  subcommand(command, "status", "Say whether a window is open, and what it serves.").action(() => status(invocation));
  subcommand(command, "token", "Mint a cloud token, with which one machine can enroll once.")
    .argument("<node>", "the machine's name")
    .option("--for <time>", "how long it lasts (default: the policy's longest)", secondsOf("--for"))
    .action((node: string, flags: { for?: number }) => token(invocation, node, flags.for));
  subcommand(command, "sign", "Approve a published image, and sign it with the admin's token.")
    .argument("<digest>", "the image's SHA-256, as its build gave it")
    .action((digest: string) => sign(invocation, digest));
  subcommand(command, "list", "List the nodes. It needs no window.").action(() => list(invocation));
  subcommand(command, "revoke", "Cut a node off. It needs no window.")
    .argument("<node>", "its name")
    .action((node: string) => revoke(invocation, node));
  subcommand(command, "close", "Close the window, and wait until nothing of it is left.").action(() =>
    close(invocation),
  );
  defineGuard(command, invocation);
  defineMaintain(command, invocation);
}

async function status(invocation: Invocation): Promise<void> {
  if (await clearCrashedWindow(invocation.env))
    invocation.err.warn("The last window crashed. Its scratch is now cleared.");
  const open = await windowStatus(invocation.env);
  for (const warning of open?.warnings ?? []) invocation.err.warn(warning);
  const lines = open ? windowLines(open) : ["No enrollment window is open."];
  invocation.report({ open: open !== undefined, ...open }, lines);
}

async function token(invocation: Invocation, node: string, seconds: number | undefined): Promise<void> {
  const minted = await mintCloudToken(invocation.env, { node, seconds }, touchPrompt(invocation));
  const { address, fingerprint, expiresAt } = minted;
  const facts = Object.entries({ Gateway: address, Fingerprint: fingerprint, Expires: expiresAt });
  if (!invocation.json) invocation.err.lines(table(facts, ""));
  invocation.report(minted, [minted.token]);
}

async function sign(invocation: Invocation, digest: string): Promise<void> {
  const signing = callWindow(windowFolder(invocation.env), "sign", digest);
  const image = await promptingForTouch(signing, touchPrompt(invocation));
  invocation.report(image, [`${image.name} is signed, and served as ${image.served?.digest}.`]);
}

async function list(invocation: Invocation): Promise<void> {
  const { loadOrganisation } = await import("../../enrollment/organisation/file.js");
  const { reviewNodes } = await import("../../enrollment/trust/review.js");
  const reviewed = reviewNodes(invocation.env, loadOrganisation(invocation.env));
  const nodes = reviewed.map(({ prebootSecretHash, nonceHash, ...shown }) => shown);
  const rows = nodes.map(({ name, status, address, admin, enrolledAt, adminRemoved, oldCa }) => {
    const notes = [...(adminRemoved ? ["admin removed"] : []), ...(oldCa ? ["on an old CA"] : [])];
    return [name, status, address, admin, enrolledAt, notes.join(", ")];
  });
  const heading = ["NAME", "STATUS", "ADDRESS", "ADMIN", "ENROLLED", "NOTES"];
  invocation.report(nodes, listing(heading, rows, "No node has enrolled."));
}

async function revoke(invocation: Invocation, node: string): Promise<void> {
  const { name, status, revokedAt } = await revokeMember(invocation.env, node);
  invocation.report({ name, status, revokedAt }, [`${name} is revoked.`]);
}

async function close(invocation: Invocation): Promise<void> {
  const closed = await closeWindow(invocation.env);
  invocation.report({ closed }, [closed ? "The window is closed." : "No enrollment window was open."]);
}
