import type { Command } from "commander";
import { windowFolder } from "../../enrollment/paths";
import { promptingForTouch } from "../../enrollment/token/touch";
import { clearCrashedWindow } from "../../enrollment/window/claim";
import { mintCloudToken, revokeMember, windowStatus } from "../../enrollment/window/client";
import { closeWindow } from "../../enrollment/window/close";
import { callWindow } from "../../enrollment/window/socket";
import type { Invocation } from "../invocation";
import { jsonOption } from "../options";
import { dim, table } from "../output/text";
import { touchPrompt } from "../pkcs11";
import { windowLines } from "../report/window";
import { parseSeconds } from "../seconds";
import { defineGuard } from "./enroll-guard";
import { defineMaintain } from "./enroll-maintain";
import { defineOpen } from "./enroll-open";

export function define(command: Command, invocation: Invocation): void {
  const subcommand = (name: string, description: string): Command =>
    command.command(name).description(description).addOption(jsonOption());

  command.description("Add machines to an organisation, through a window that an admin's hardware token holds open.");
  defineOpen(subcommand("open", "Open a window, and serve until it closes."), invocation);
  subcommand("status", "Say whether a window is open, and what it serves.").action(() => status(invocation));
  subcommand("token", "Mint a cloud token, with which one machine can enroll once.")
    .argument("<node>", "the machine's name")
    .option("--for <time>", "how long it lasts (default: the policy's longest)", (text) => parseSeconds(text, "--for"))
    .action((node: string, flags: { for?: number }) => token(invocation, node, flags.for));
  subcommand("sign", "Approve a published image, and sign it with the admin's token.")
    .argument("<digest>", "the image's SHA-256, as its build gave it")
    .action((digest: string) => sign(invocation, digest));
  subcommand("list", "List the nodes. It needs no window.").action(() => list(invocation));
  subcommand("revoke", "Cut a node off. It needs no window.")
    .argument("<node>", "its name")
    .action((node: string) => revoke(invocation, node));
  subcommand("close", "Close the window, and wait until nothing of it is left.").action(() => close(invocation));
  defineGuard(command, invocation);
  defineMaintain(command, invocation);
}

async function status(invocation: Invocation): Promise<void> {
  if (await clearCrashedWindow(invocation.env))
    invocation.err.warn("The last window crashed. Its scratch is now cleared.");
  const open = await windowStatus(invocation.env);
  for (const warning of open?.warnings ?? []) invocation.err.warn(warning);
  invocation.report(
    { open: open !== undefined, ...open },
    open ? windowLines(open) : ["No enrollment window is open."],
  );
}

async function token(invocation: Invocation, node: string, seconds: number | undefined): Promise<void> {
  const minted = await mintCloudToken(invocation.env, { node, seconds }, touchPrompt(invocation));
  const { address, fingerprint, expiresAt } = minted;
  if (!invocation.json)
    invocation.err.lines(
      table(
        [
          ["Gateway", address],
          ["Fingerprint", fingerprint],
          ["Expires", expiresAt],
        ],
        "",
      ),
    );
  invocation.report(minted, [minted.token]);
}

async function sign(invocation: Invocation, digest: string): Promise<void> {
  const image = await promptingForTouch(
    callWindow(windowFolder(invocation.env), "sign", digest),
    touchPrompt(invocation),
  );
  invocation.report(image, [`${image.name} is signed, and served as ${image.served?.digest}.`]);
}

async function list(invocation: Invocation): Promise<void> {
  const [{ loadOrganisation }, { reviewNodes }] = await Promise.all([
    import("../../enrollment/organisation/file.js"),
    import("../../enrollment/trust/review.js"),
  ]);
  const reviewed = reviewNodes(invocation.env, loadOrganisation(invocation.env));
  const nodes = reviewed.map(({ prebootSecretHash, nonceHash, ...shown }) => shown);
  const rows = nodes.map(({ name, status, address, admin, enrolledAt, adminRemoved, oldCa }) => {
    const notes = [...(adminRemoved ? ["admin removed"] : []), ...(oldCa ? ["on an old CA"] : [])];
    return [name, status, address, admin, enrolledAt, notes.join(", ")];
  });
  const heading = ["NAME", "STATUS", "ADDRESS", "ADMIN", "ENROLLED", "NOTES"].map(dim);
  invocation.report(nodes, rows.length > 0 ? table([heading, ...rows], "") : ["No node has enrolled."]);
}

async function revoke(invocation: Invocation, node: string): Promise<void> {
  const { name, status, revokedAt } = await revokeMember(invocation.env, node);
  invocation.report({ name, status, revokedAt }, [`${name} is revoked.`]);
}

async function close(invocation: Invocation): Promise<void> {
  const closed = await closeWindow(invocation.env);
  invocation.report({ closed }, [closed ? "The window is closed." : "No enrollment window was open."]);
}
