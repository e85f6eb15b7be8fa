import { HiveforgeError } from "../core/errors";

export class SshError extends HiveforgeError {
  override name = "SshError";
  readonly code = "ssh";

  constructor(
    /** With `agent` and `jump`, the server itself is not at fault, and the message names the fix. */
    readonly reason: "unreachable" | "login" | "host-key" | "agent" | "jump",
    message: string,
    /** The host key that the server showed, if it got that far. */
    readonly offeredKey?: string,
  ) {
    super(message);
  }
}
