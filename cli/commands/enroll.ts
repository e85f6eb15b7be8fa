import type { Command } from "commander";
import { windowFolder } from "../../enrollment/paths";
import { promptingForTouch } from "../../enrollment/token/touch";
import { mintCloudToken, revokeMember, windowStatus } from "../../enrollment/window/client";
import { closeWindow } from "../../enrollment/window/close";
import { clearCrashedWindow } from "../../enrollment/window/lock";
import { callWindow } from "../../enrollment/window/socket";
import { jsonOption } from "../options";
import { dim, table } from "../output/text";
import { touchPrompt } from "../pkcs11";
import { windowLines } from "../report/window";
import { parseSeconds } from "../seconds";
import type { Session } from "../session";
import { defineGuard } from "./enroll-guard";
import { defineMaintain } from "./enroll-maintain";
import { defineOpen } from "./enroll-open";

export function define(command: Command, session: Session): void {
  const subcommand = (name: string, description: string): Command =>
    command.command(name).description(description).addOption(jsonOption());

  command.description("Add machines to an organisation, through a window that an admin's hardware token holds open.");
  defineOpen(subcommand("open", "Open a window, and serve until it closes."), session);
  subcommand("status", "Say whether a window is open, and what it serves.").action(() => status(session));
  subcommand("token", "Mint a cloud token, with which one machine can enroll once.")
    .argument("<node>", "the machine's name")
    .option("--for <time>", "how long it lasts (default: the policy's longest)", (text) => parseSeconds(text, "--for"))
    .action((node: string, flags: { for?: number }) => token(session, node, flags.for));
  subcommand("sign", "Approve a published image, and sign it with the admin's token.")
    .argument("<digest>", "the image's SHA-256, as its build gave it")
    .action((digest: string) => sign(session, digest));
  subcommand("list", "List the nodes. It needs no window.").action(() => list(session));
  subcommand("revoke", "Cut a node off. It needs no window.")
    .argument("<node>", "its name")
    .action((node: string) => revoke(session, node));
  subcommand("close", "Close the window, and wait until nothing of it is left.").action(() => close(session));
  defineGuard(command, session);
  defineMaintain(command, session);
}

async function status(session: Session): Promise<void> {
  if (await clearCrashedWindow(session.env)) session.err.warn("The last window crashed. Its scratch is now cleared.");
  const open = await windowStatus(session.env);
  for (const warning of open?.warnings ?? []) session.err.warn(warning);
  session.report({ open: open !== undefined, ...open }, open ? windowLines(open) : ["No enrollment window is open."]);
}

async function token(session: Session, node: string, seconds: number | undefined): Promise<void> {
  const minted = await mintCloudToken(session.env, { node, seconds }, touchPrompt(session));
  const { address, fingerprint, expiresAt } = minted;
  if (!session.json)
    session.err.lines(
      table(
        [
          ["Gateway", address],
          ["Fingerprint", fingerprint],
          ["Expires", expiresAt],
        ],
        "",
      ),
    );
  session.report(minted, [minted.token]);
}

async function sign(session: Session, digest: string): Promise<void> {
  const image = await promptingForTouch(callWindow(windowFolder(session.env), "sign", digest), touchPrompt(session));
  session.report(image, [`${image.name} is signed, and served as ${image.served?.digest}.`]);
}

async function list(session: Session): Promise<void> {
  const [{ loadOrganisation }, { reviewNodes }] = await Promise.all([
    import("../../enrollment/organisation/file.js"),
    import("../../enrollment/trust/review.js"),
  ]);
  const reviewed = reviewNodes(session.env, loadOrganisation(session.env));
  const nodes = reviewed.map(({ prebootSecretHash, nonceHash, ...shown }) => shown);
  const rows = nodes.map(({ name, status, address, admin, enrolledAt, adminRemoved, oldCa }) => {
    const notes = [...(adminRemoved ? ["admin removed"] : []), ...(oldCa ? ["on an old CA"] : [])];
    return [name, status, address, admin, enrolledAt, notes.join(", ")];
  });
  const heading = ["NAME", "STATUS", "ADDRESS", "ADMIN", "ENROLLED", "NOTES"].map(dim);
  session.report(nodes, rows.length > 0 ? table([heading, ...rows], "") : ["No node has enrolled."]);
}

async function revoke(session: Session, node: string): Promise<void> {
  const { name, status, revokedAt } = await revokeMember(session.env, node);
  session.report({ name, status, revokedAt }, [`${name} is revoked.`]);
}

async function close(session: Session): Promise<void> {
  const closed = await closeWindow(session.env);
  session.report({ closed }, [closed ? "The window is closed." : "No enrollment window was open."]);
}
