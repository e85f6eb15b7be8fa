import { PassThrough } from "node:stream";
import { text as readAll } from "node:stream/consumers";
import { Redactor } from "../audit/redact";
import { linkSignals } from "../core/abort";
import { InputError, messageOf } from "../core/errors";
import { printable } from "../core/printable";
import { type Request, logsScript } from "../host/logs/script";
import { LAUNCHER } from "../host/render";
import { secretsOf } from "../spec/mask";
import type { ServerSpec } from "../spec/types";
import { withChannel } from "../ssh/channel";
import type { Login } from "../ssh/client";
import { withLoginScope } from "../ssh/scope";
import { loginTo, notBuilt } from "./logins";
import { type TenantService, findServices } from "./shared/services";
import { type Session, tenantState, withSession } from "./shared/session";
import type { TenantState } from "./stack/state";
import type { CommonOptions } from "./types";

export interface LogsOptions extends CommonOptions {
  /** A service of the app, `registry` or `caddy`. @default all of them */
  service?: string;
  /** A server's label. @default all of them */
  server?: string;
  /** Leaves out what is older. */
  since?: Date;
  /** How many of each service's last lines. `Infinity` is all of them. @default 100, or all of them with `since` */
  tail?: number;
  /** Goes on with new lines until `signal` aborts or the loop is left. */
  follow?: boolean;
}

export interface LogLine {
  /** In ISO 8601, by the server's clock. */
  time: string;
  /** The server's label. Absent if the tenant has one server. */
  server?: string;
  service: string;
  /** One line, with secrets masked and no control character but the tab. */
  text: string;
}

interface Entry {
  time: string;
  source: string;
  text: string;
}

const DEFAULT_TAIL = 100;

function rangeOf({ since, tail, follow = false }: LogsOptions): Omit<Request, "projects"> {
  if (since !== undefined && !(since instanceof Date && since.getTime() >= 0)) {
    throw InputError.at("since", "must be a Date from 1970 on.");
  }
  const lines = tail ?? (since ? Infinity : DEFAULT_TAIL);
  if (lines !== Infinity && !(Number.isSafeInteger(lines) && lines >= 0)) {
    throw InputError.at("tail", "must be a whole number from 0 up.");
  }
  return { since: since && since.getTime() / 1000, tail: lines === Infinity ? undefined : lines, follow };
}

function sourcesOf(services: readonly TenantService[]): Pick<Request, "projects" | "caddy"> {
  const projects: Request["projects"] = {};
  for (const { name, container } of services) {
    if (container) projects[container.project] = { ...projects[container.project], [container.service]: name };
  }
  return { projects, caddy: services.find(({ container }) => !container)?.name };
}

/** Reads only as fast as the caller does. A failure comes after the lines that arrived before it. */
async function* entriesOf(
  state: TenantState,
  server: ServerSpec,
  request: Request,
  { signal, ...scope }: Pick<Session, "env" | "note"> & { signal: AbortSignal },
): AsyncGenerator<Entry> {
  const output = new PassThrough({ encoding: "utf8" });
  const read = async (login: Login): Promise<void> =>
    withChannel(login, LAUNCHER, { signal }, async ({ channel, ended }) => {
      const errors = readAll(channel.stderr);
      channel.write(`${login.password ?? ""}\n${logsScript(request)}`);
      channel.pipe(output, { end: false });
      if ((await ended) !== 0)
        throw new Error(
          printable(await errors)
            .trim()
            .slice(-500),
        );
    });
  const reading = withLoginScope(scope, () => loginTo(state, server).then(read)).finally(() => output.end());
  reading.catch(() => undefined);
  let rest = "";
  for await (const chunk of output) {
    const lines = `${rest}${chunk}`.split("\n");
    rest = lines.pop() ?? "";
    // A login script may print lines of its own.
    for (const line of lines) if (line.startsWith('{"time"')) yield JSON.parse(line) as Entry;
  }
  await reading;
}

/** Takes from the streams in the order of time, or if they are live in the order of arrival. */
async function* merge(streams: AsyncGenerator<LogLine>[], isLive: boolean): AsyncGenerator<LogLine> {
  const heads = new Map<AsyncGenerator<LogLine>, LogLine>();
  let awaited = 0;
  let wake = (): void => undefined;
  const advance = (stream: AsyncGenerator<LogLine>): void => {
    awaited += 1;
    void stream.next().then((next) => {
      awaited -= 1;
      if (!next.done) heads.set(stream, next.value);
      wake();
    });
  };
  streams.forEach(advance);
  while (awaited > 0 || heads.size > 0) {
    const [first] = [...heads].sort(([, a], [, b]) => a.time.localeCompare(b.time));
    if (!first || (awaited > 0 && !isLive)) {
      await new Promise<void>((resolve) => (wake = resolve));
      continue;
    }
    heads.delete(first[0]);
    yield first[1];
    advance(first[0]);
  }
}

/**
 * The logs of a tenant's containers and of Caddy, the oldest line first. An abort of `signal` ends them without an error.
 * @throws InputError for a tenant, server or service that there is not, and Error if a server's logs cannot be read.
 * That comes after the other servers' lines. While those are followed, it is a warning to `onProgress`.
 */
export async function* tenantLogs(slug: string, options: LogsOptions = {}): AsyncGenerator<LogLine> {
  const range = rangeOf(options);
  const { state, warn, env, note } = await withSession({ ...options, slug, signal: undefined }, async (session) => ({
    ...session,
    state: await tenantState(session, slug),
  }));
  const { spec, keyring } = state;
  if (!spec || !keyring) throw notBuilt(slug);
  const services = findServices(state, spec, options);
  const servers = [...new Set(services.map(({ server }) => server))];
  const hasSeveral = spec.servers.length > 1 || servers.length > 1;
  const redactor = new Redactor([...keyring.values, ...secretsOf(state.healthySpec ?? spec)]);
  // Masks twice, since a secret may hold a control character or be split by one.
  const clean = (text: string): string => redactor.text(printable(redactor.text(text)));

  const left = new AbortController();
  const { signal, unlink } = linkSignals(options.signal, left.signal);
  const failures: string[] = [];
  async function* linesOf(server: ServerSpec): AsyncGenerator<LogLine> {
    const request = { ...range, ...sourcesOf(services.filter((each) => each.server === server)) };
    try {
      for await (const { time, source: service, text } of entriesOf(state, server, request, { env, note, signal })) {
        const heading = { time, ...(hasSeveral && { server: server.label }), service };
        for (const line of clean(text).split("\n")) yield { ...heading, text: line };
      }
    } catch (error) {
      if (signal.aborted) return;
      const failure = clean(`The logs of ${server.label} cannot be read. ${messageOf(error)}`);
      failures.push(failure);
      if (range.follow && failures.length < servers.length) warn(failure);
    }
  }
  try {
    for await (const line of merge(servers.map(linesOf), range.follow)) {
      if (signal.aborted) return;
      yield line;
    }
    if (failures.length > 0 && !signal.aborted) throw new Error(failures.join("\n"));
  } finally {
    left.abort();
    unlink();
  }
}
