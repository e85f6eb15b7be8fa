export interface Problem {
  /** The key at fault, such as `servers[0].region`; or a flag, a variable or a file. */
  path: string;
  /** What is wrong and how to put it right. Never holds a secret's value. */
  message: string;
}

export type ErrorCode =
  | "input"
  | "busy"
  | "audit"
  | "aborted"
  | "lock-lost"
  | "rate-limited"
  | "cloud-api"
  | "engine"
  | "database"
  | "ssh"
  | "backup";

/** The base of the errors that a caller can act on. Unlike a message, a `code` stays the same between releases. */
export abstract class HiveforgeError extends Error {
  abstract readonly code: ErrorCode;
}

/** The caller's signal stopped the call. Its `cause` is the signal's reason. */
export class AbortError extends HiveforgeError {
  override name = "AbortError";
  readonly code = "aborted";
}

export const INTERRUPTED = "The run was interrupted.";

export function throwIfAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw new AbortError(INTERRUPTED, { cause: signal.reason });
}

/** A mistake in what the user gave us. It is shown without a stack trace, and the command exits 2. */
export class InputError extends HiveforgeError {
  override name = "InputError";
  readonly code = "input";

  constructor(readonly problems: readonly Problem[]) {
    super(problems.map(({ path, message }) => `${path}: ${message}`).join("\n"));
  }

  static at(path: string, message: string): InputError {
    return new InputError([{ path, message }]);
  }
}

/** @throws InputError if there are any. */
export function refuseAny(problems: readonly Problem[]): void {
  if (problems.length > 0) throw new InputError(problems);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** What `work` returns, or undefined if it throws. It is for parsers and checks that say "no" by throwing. */
export function unlessThrows<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes(`${(error as { code?: string } | undefined)?.code}`);
}
