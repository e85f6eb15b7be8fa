import { InputError } from "../../core/errors";
import type { Environment } from "../../core/home";
import { type WindowNeed, noWindowFor } from "../../spec/enrollment-window";
import { windowStatus } from "../window/client";
import type { WindowStatus } from "../window/types";

const LOOPBACK = /^(127\.[\d.]+|\[::1\]|localhost):\d+$/i;
/** For the cloud to delete one server and boot the next. It is also a cloud token's usual life. */
const REPLACEMENT_MINUTES = 10;

/** Why a new cloud server could not enroll through this window, if it could not. */
function whyNoToken({ advertised, address, tokenPresent, tunnel }: WindowStatus): string | undefined {
  const reopen = "Close it, and open another";
  if (!advertised || LOOPBACK.test(address)) {
    return `the open window has no public address, so a new server could not reach it. ${reopen} with --advertise HOST:PORT.`;
  }
  if (!tokenPresent) return `the admin's token has been pulled, so the open window mints no cloud token. ${reopen}.`;
  if (!tunnel)
    return `the open window has no tunnel, so a new server could not confirm. ${reopen} without --no-tunnel.`;
  return undefined;
}

function whyTooShort({ closesAt }: WindowStatus): string | undefined {
  if (Date.parse(closesAt) - Date.now() >= REPLACEMENT_MINUTES * 60_000) return undefined;
  return (
    `the open window closes at ${closesAt}. A replacement deletes the old server first, so the window must have ` +
    `${REPLACEMENT_MINUTES} minutes left for the new one to enroll. Close it, and open a longer one.`
  );
}

/** Why `window` does not serve these needs, if it does not. */
export function refusalOf(window: WindowStatus | undefined, needs: readonly WindowNeed[]): InputError | undefined {
  if (!window) return noWindowFor(needs);
  const reason =
    (needs.some(({ mints }) => mints) ? whyNoToken(window) : undefined) ??
    (needs.some(({ replaces }) => replaces) ? whyTooShort(window) : undefined);
  return reason === undefined ? undefined : InputError.at("enrollment", reason);
}

/** `needs` is not empty. */
export async function requireWindow(env: Environment, needs: readonly WindowNeed[]): Promise<void> {
  const refusal = refusalOf(await windowStatus(env), needs);
  if (refusal) throw refusal;
}
