import { randomBytes } from "node:crypto";
import type { Readable, Writable } from "node:stream";
import { finished } from "node:stream/promises";
import { linkSignals } from "../core/abort";
import { InputError, messageOf, throwIfAborted } from "../core/errors";
import { execCommand, prepareExecPhase, stopExecPhase } from "../host/exec";
import { COMPOSE_PROJECTS } from "../host/paths";
import { withChannel } from "../ssh/channel";
import type { Login } from "../ssh/client";
import { failedStep, runPhase } from "../ssh/run-phase";
import { loginTo } from "./logins";
import { Operation } from "./shared/audited-operation";
import { findServices } from "./shared/services";
import { withSession } from "./shared/session";
import type { CommonOptions } from "./types";

export interface ExecOptions extends CommonOptions {
  /** A server's label. @default the first that runs the service */
  server?: string;
  /** The user in the container, as `docker exec --user` takes it. @default the image's */
  user?: string;
  /** @default no input */
  stdin?: Readable;
  /** Gets the output byte for byte, with nothing masked, and is left open. @default the output is dropped */
  stdout?: Writable & { columns?: number; rows?: number };
  stderr?: Writable;
  /** Gives the command a terminal, which takes its size from `stdout` and follows that stream's `resize` events. */
  tty?: boolean;
}

export interface ExecResult {
  server: string;
  /** The command's own. 126 and 127 are Docker's, for one that cannot be started. */
  exitCode: number;
}

/** Answers the exit code. It stops early if an output breaks, as when its reader has gone. */
async function attach(login: Login, id: string, options: ExecOptions, term: string | undefined): Promise<number> {
  const { stdin, stdout, stderr } = options;
  const size = (): { rows: number; cols: number } => ({ rows: stdout?.rows || 24, cols: stdout?.columns || 80 });
  const broken = new AbortController();
  const onError = (error: Error): void => broken.abort(error);
  const { signal, unlink } = linkSignals(options.signal, broken.signal);
  const pty = term === undefined ? undefined : { term, ...size() };
  let detach = (): void => undefined;
  try {
    return await withChannel(login, execCommand(id), { pty, signal }, async ({ channel, ended }) => {
      const resize = (): void => channel.setWindow(size().rows, size().cols, 0, 0);
      const outputs = [[channel, stdout] as const, [channel.stderr, stderr] as const];
      for (const [from, to] of outputs) {
        if (to) from.pipe(to.on("error", onError), { end: false });
        else from.resume();
      }
      if (pty) stdout?.on("resize", resize);
      if (stdin) stdin.on("error", onError).pipe(channel);
      else channel.end();
      detach = () => {
        stdin?.off("error", onError).unpipe(channel);
        stdout?.off("resize", resize);
        for (const [from, to] of outputs) if (to) from.unpipe(to.off("error", onError));
      };
      return (await Promise.all([ended, finished(channel.stderr, { writable: false })]))[0];
    });
  } catch (error) {
    throw broken.signal.aborted
      ? new Error(`A stream of the command broke: ${messageOf(broken.signal.reason)}`)
      : error;
  } finally {
    detach();
    unlink();
  }
}

/**
 * Runs a command in the running container of a service, and writes it to the audit log first. No shell reads its words.
 * An abort of `signal` ends the command in the container too.
 * @throws InputError for a tenant, server or service that there is not, and Error if the command could not be run to its end.
 */
export function execInTenant(
  slug: string,
  service: string,
  command: readonly string[],
  options: ExecOptions = {},
): Promise<ExecResult> {
  return withSession({ ...options, slug }, async (session) => {
    if (
      !Array.isArray(command) ||
      !command[0] ||
      command.some((word) => typeof word !== "string" || word.includes("\0"))
    ) {
      throw InputError.at("command", "must be a list of words without NUL characters, a program's name first.");
    }
    const operation = await Operation.open("exec", session, slug);
    const [found] = findServices(operation.state, operation.spec, { service, server: options.server });
    if (!found?.container) {
      throw InputError.at(
        "service",
        `${service} runs in no container. \`hiveforge ssh\` runs a command on the server.`,
      );
    }
    const { server, container } = found;
    if (operation.state.suspendedAt && container.project === COMPOSE_PROJECTS.app) {
      throw InputError.at(
        "service",
        `${slug} is suspended, so ${service} does not run. \`hiveforge resume\` starts it.`,
      );
    }
    const { user, tty = false } = options;
    const term = tty ? session.env.TERM || "xterm" : undefined;
    const id = randomBytes(8).toString("hex");

    const work = async (): Promise<ExecResult> => {
      const login = await loginTo(operation.state, server);
      const preparing = prepareExecPhase(id, { ...container, words: command, user, term });
      const failed = failedStep(await runPhase(login, preparing, { signal: session.signal }));
      if (failed) throw new Error(`${server.label}: ${failed.output}`);
      try {
        return { server: server.label, exitCode: await attach(login, id, options, term) };
      } catch (error) {
        await runPhase(login, stopExecPhase(id)).catch(() => session.warn("The command may still be running."));
        throw error;
      }
    };
    return operation
      .recorded({ server: server.label, service, command, user, tty }, work, ({ exitCode }) => ({
        status: exitCode === 0 ? "ok" : "failed",
        exit_code: exitCode,
      }))
      .catch((error: unknown) => {
        throwIfAborted(session.signal);
        throw error;
      });
  });
}
