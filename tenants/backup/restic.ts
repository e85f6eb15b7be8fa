import { PassThrough, type Readable, type Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { redactText } from "../../audit/redact";
import { HiveforgeError, InputError } from "../../core/errors";
import type { Environment } from "../../core/home";
import { start } from "../../core/process";
import { retry } from "../../core/retry";
import { onPath } from "../../engine/install/programs";
import { type Location, repositorySecrets, resticEnvironment } from "./repository-settings";

export interface Snapshot {
  id: string;
  time: string;
  paths: string[];
  tags?: string[];
}

/** One file, to be a snapshot of its own. */
export interface Entry {
  file: string;
  host: string;
  time: Date;
  tags: string[];
}

export class ResticError extends HiveforgeError {
  override name = "ResticError";
  readonly code = "backup";

  constructor(
    verb: string,
    readonly errorText: string,
  ) {
    super(`restic ${verb} failed: ${errorText}`);
  }
}

interface Running {
  input: Writable;
  output: Readable;
  /** Rejects unless restic succeeds. */
  ended: Promise<void>;
  /** Resolves once it has gone. */
  stop(): Promise<void>;
}

const MAX_ERROR_CHARACTERS = 2000;
const FORGET_PATIENCE_MS = 300_000;
/** Windows limits a command line to 32,767 characters. */
const MOST_IDS = 400;

/** restic on this machine, pointed at one repository. */
export class Restic {
  private readonly program: string;

  constructor(
    readonly location: Location,
    readonly env: Environment,
    private readonly signal?: AbortSignal,
  ) {
    const program = onPath(process.platform === "win32" ? "restic.exe" : "restic", env);
    if (!program) {
      const fix = "Install version 0.14 or later: `apt install restic`, `brew install restic`, or from restic.net.";
      throw InputError.at("restic", `is not on the path. ${fix}`);
    }
    this.program = program;
  }

  async run(...args: string[]): Promise<string> {
    const { input, output, ended } = this.start(args);
    input.end();
    return (await Promise.all([text(output), ended]))[0];
  }

  async snapshots(...tags: string[]): Promise<Snapshot[]> {
    const listing = await this.run("snapshots", "--json", "--no-lock", "--tag", tags.join(","));
    return (JSON.parse(listing) as Snapshot[] | null) ?? [];
  }

  /**
   * Stores what `write` writes, and answers the snapshot's id. restic takes the end of its input for the end of the
   * file, so it is given that only after `write` has passed.
   * @param write Its signal says that restic has gone.
   */
  async store(entry: Entry, write: (input: Writable, gone: AbortSignal) => Promise<void>): Promise<string> {
    const { input, output, ended, stop } = this.start([
      ...["backup", "--json", "--quiet", "--force", "--stdin", `--stdin-filename=${entry.file}`],
      ...[`--host=${entry.host}`, `--time=${entry.time.toISOString().slice(0, 19).replace("T", " ")}`],
      ...entry.tags.map((tag) => `--tag=${tag}`),
    ]);
    const printed = text(output);
    const gone = new AbortController();
    ended.catch((error: unknown) => gone.abort(error));
    try {
      await write(input, gone.signal);
    } catch (error) {
      gone.signal.throwIfAborted();
      await stop();
      throw error;
    }
    input.end();
    await ended;
    const id = /"snapshot_id":"([0-9a-f]{8})/.exec(await printed)?.[1];
    if (!id) throw new ResticError("backup", "it named no snapshot.");
    return id;
  }

  /** Repeats `work` for as long as another restic has the repository locked. */
  whenUnlocked<T>(timeoutMs: number, work: () => Promise<T>): Promise<T> {
    const isLocked = (error: unknown): boolean =>
      error instanceof ResticError && /already locked/.test(error.errorText);
    const attempt = async (number: number): Promise<T> => {
      // It removes only locks whose process has died, which would otherwise stay for good.
      if (number > 1) await this.run("unlock");
      return work();
    };
    return retry(attempt, { retryIf: isLocked, timeoutMs, delayMs: 3000, signal: this.signal });
  }

  /** Deletes snapshots. Only `prune` frees the space of data that no snapshot uses. */
  async forget(snapshots: readonly Snapshot[], { prune = false } = {}): Promise<void> {
    const ids = snapshots.map(({ id }) => id);
    while (ids.length > 0) {
      const args = ["forget", "--quiet", ...ids.splice(0, MOST_IDS), ...(prune && ids.length === 0 ? ["--prune"] : [])];
      await this.whenUnlocked(FORGET_PATIENCE_MS, () => this.run(...args));
    }
  }

  /** Hands a stored file to `read`. If restic fails, that is the error, since `read` then saw only a part. */
  async fetch(snapshot: string, file: string, read: (output: Readable) => Promise<unknown>): Promise<void> {
    const { input, output, ended, stop } = this.start(["dump", "--no-lock", snapshot, `/${file}`]);
    input.end();
    try {
      await read(output);
    } catch (error) {
      await (output.readableEnded ? ended : stop());
      throw error;
    }
    await ended;
  }

  private start(args: string[]): Running {
    this.signal?.throwIfAborted();
    const child = start([this.program, ...args], { env: resticEnvironment(this.location, this.env) });
    const { stdin, stdout, stderr } = child.process as { stdin: Writable; stdout: Readable; stderr: Readable };
    // Node discards what a child has written if it ends before anyone reads.
    const output = stdout.pipe(new PassThrough());
    let errorText = "";
    stderr.setEncoding("utf8").on("data", (more: string) => {
      errorText = redactText(errorText + more, repositorySecrets(this.env)).slice(-MAX_ERROR_CHARACTERS);
    });
    const ended = child.ended.then(({ code, signal }) => {
      if (code === 0) return;
      this.signal?.throwIfAborted();
      throw new ResticError(`${args[0]}`, errorText.trim() || `it ended with ${signal ?? code}.`);
    });
    const exited = new Promise((resolve) => child.process.once("exit", resolve));
    const stop = (): Promise<void> => {
      output.resume();
      // A password command that is still waiting holds this pipe, and would keep restic from counting as gone.
      void exited.then(() => stderr.destroy());
      // On this signal restic takes its lock out of the repository.
      return child.stop("SIGINT");
    };
    const onAbort = (): void => void stop();
    this.signal?.addEventListener("abort", onAbort);
    ended.finally(() => this.signal?.removeEventListener("abort", onAbort)).catch(() => undefined);
    return { input: stdin, output, ended, stop };
  }
}
