/* How a server that hiveforge creates joins the organisation, and how it leaves. */
import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { InputError, messageOf } from "../../core/errors";
import type { Environment } from "../../core/home";
import { type WindowNeed, noWindowFor } from "../../spec/enrollment-window";
import { joinScript } from "../agent/script";
import type { CloudToken } from "../gateway/contract";
import { organisationFile, windowFolder } from "../paths";
import { isLive } from "../state/records";
import { mintCloudToken, revokeMember, windowStatus } from "../window/client";
import { callWindow } from "../window/socket";
import { recordOf } from "./nodes";
import { refusalOf } from "./require-window";

/** A cloud token that is inactive until it is minted, and the script that would use it. */
export interface Invitation extends Pick<CloudToken, "token" | "address" | "fingerprint"> {
  script: string;
}

/** Makes an inactive token. Returns an error instead if no window could mint it now. */
export async function draftInvitation(
  env: Environment,
  need: WindowNeed,
  sshPort: number,
): Promise<Invitation | InputError> {
  // Every update comes here, and most need no window, so not even a broken one may stop them.
  const window = await windowStatus(env).catch((error: unknown) => InputError.at("enrollment", messageOf(error)));
  if (window instanceof InputError) return window;
  if (!window) return noWindowFor([need]);
  const draft = { token: randomBytes(32).toString("hex"), address: window.address, fingerprint: window.fingerprint };
  return refusalOf(window, [need]) ?? { ...draft, script: joinScript(draft, ["--ssh-port", `${sshPort}`]) };
}

/** Activates an invitation for one node, and revokes the node that had that name. */
export async function mintInvitation(
  env: Environment,
  { token, fingerprint }: Invitation,
  node: string,
  labels: Record<string, string>,
): Promise<CloudToken> {
  const isReopened = (now?: { fingerprint: string }): boolean => now !== undefined && now.fingerprint !== fingerprint;
  // Asked first too, so that no node is revoked for a token that the new server could not use.
  const minted = isReopened(await windowStatus(env))
    ? undefined
    : await mintCloudToken(env, { node, labels, token, replaces: true });
  if (minted && !isReopened(minted)) return minted;
  throw InputError.at(
    "enrollment",
    "the window in which this run began has closed, and another is open. Run it again.",
  );
}

/** Revokes a server's node, or else ends its unused token. It never throws: it returns what is left to do by hand. */
export async function revokeServer(env: Environment, name: string): Promise<string | undefined> {
  const byHand = `If it has enrolled, run \`hiveforge enroll revoke ${name}\` on the machine that opens windows.`;
  if (!existsSync(organisationFile(env))) return `This machine cannot revoke the node ${name}. ${byHand}`;
  try {
    // This ends the token, and is refused if there is no node besides.
    await callWindow(windowFolder(env), "revoke", name).catch(() => undefined);
    const record = recordOf(env, name);
    if (record && isLive(record)) await revokeMember(env, name);
    return undefined;
  } catch (error) {
    return `The node ${name} could not be revoked: ${messageOf(error)} ${byHand}`;
  }
}
