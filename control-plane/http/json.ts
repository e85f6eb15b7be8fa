import { HttpError } from "../http-error";

export const MAX_BODY_BYTES = 1024 * 1024;
export const TOO_LARGE = "The body is over the limit of 1 MB (1,048,576 bytes).";

/** A request's JSON. No message quotes it, since it may hold a secret. */
export function jsonBody(bytes: Buffer): unknown {
  let text: string;
  try {
    // This also drops a byte order mark. A lenient reading would change a password in silence.
    text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new HttpError(400, "The body is not UTF-8. Save it as that.");
  }
  try {
    return text.trim() === "" ? undefined : JSON.parse(text);
  } catch (error) {
    const position = /at position (\d+)( \(line \d+ column \d+\))?$/.exec((error as Error).message)?.[1];
    throw new HttpError(400, `The body is not JSON${position ? `, from character ${position} on` : ""}.`);
  }
}
