/** A client of the local Serf agent's RPC: MessagePack over TCP, a header and then perhaps a body. */
import { decodeMultiStream, encode } from "@msgpack/msgpack";
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { z } from "zod";
import { InputError, messageOf } from "../../core/errors";
import type { Environment } from "../../core/home";
import { Secret } from "../../core/secret";
import { parseEndpoint } from "../endpoint";

export interface SerfAgent {
  /** HOST:PORT of its RPC listener. */
  address: string;
  authKey?: Secret;
}

/** The agent that Serf's own command would talk to. */
export function serfFrom(env: Environment): SerfAgent {
  const address = env.SERF_RPC_ADDR || "127.0.0.1:7373";
  return env.SERF_RPC_AUTH ? { address, authKey: new Secret(env.SERF_RPC_AUTH) } : { address };
}

const TIMEOUT_MS = 10_000;

// Serf speaks the MessagePack of before 2013, in which text and bytes are one type.
const bytes = z.instanceof(Uint8Array).transform((raw) => Buffer.from(raw));
const text = bytes.transform(String);
const header = z.object({ Seq: z.number(), Error: text });
const members = z.object({ Members: z.array(z.object({ Name: text, Tags: z.record(z.string(), text) })).nullable() });
const stats = z.object({ agent: z.object({ name: text }) });
const queryEvent = z.object({ ID: z.number(), Payload: bytes.nullable() });
const queryRecord = z.object({ Type: text, Payload: bytes.nullable() });

export class SerfClient {
  private sequence = 0;
  private readonly replies = new Map<number, (error: string) => void>();
  private readonly bodies = new Map<number, (body: unknown) => void>();

  private constructor(private readonly socket: Socket) {
    void this.read()
      .then(() => "the agent closed the connection", messageOf)
      .then((reason) => {
        socket.destroy();
        for (const reply of this.replies.values()) reply(reason);
      });
  }

  static async connect({ address, authKey }: SerfAgent): Promise<SerfClient> {
    const socket = connect({ ...parseEndpoint(address, "SERF_RPC_ADDR"), noDelay: true });
    try {
      await once(socket, "connect", { signal: AbortSignal.timeout(TIMEOUT_MS) });
      const client = new SerfClient(socket);
      await client.call("handshake", { Version: 1 });
      if (authKey) await client.call("auth", { AuthKey: authKey.reveal() });
      return client;
    } catch (error) {
      socket.destroy();
      throw InputError.at(
        "SERF_RPC_ADDR",
        `the Serf agent at ${address} cannot be used (${messageOf(error)}). Start \`serf agent\`, from Debian's ` +
          "package serf, or set SERF_RPC_ADDR and SERF_RPC_AUTH to those of the one that runs.",
      );
    }
  }

  get open(): boolean {
    return !this.socket.destroyed;
  }

  close(): void {
    this.socket.destroy();
  }

  async nodeName(): Promise<string> {
    return stats.parse(await this.ask("stats")).agent.name;
  }

  /** Sets one of the agent's tags, or removes it. */
  setTag(name: string, value: string | undefined): Promise<void> {
    return this.call("tags", value === undefined ? { DeleteTags: [name] } : { Tags: { [name]: value } });
  }

  /** A member that failed or left keeps its tags, and is not among these. */
  async liveMembersWith(tag: string): Promise<{ node: string; value: string }[]> {
    const found = members.parse(await this.ask("members-filtered", { Status: "alive", Tags: { [tag]: ".+" } }));
    return (found.Members ?? []).map(({ Name, Tags }) => ({ node: Name, value: Tags[tag] ?? "" }));
  }

  /** Asks one member a question. Undefined if it gives no answer in time. */
  async query(node: string, name: string, payload: Buffer, timeoutMs: number): Promise<Buffer | undefined> {
    const request = { FilterNodes: [node], Name: name, Payload: payload, Timeout: timeoutMs * 1e6 };
    const record = await this.ask("query", request, timeoutMs);
    return record === undefined ? undefined : (queryRecord.parse(record).Payload ?? undefined);
  }

  /** Returns the queries of one name for as long as the connection lasts. */
  answerQueries(name: string, answer: (question: Buffer) => Buffer | undefined): Promise<void> {
    const sequence = ++this.sequence;
    this.bodies.set(sequence, (body) => {
      const { ID, Payload: question } = queryEvent.parse(body);
      const Payload = question && answer(question);
      // Serf refuses an answer that comes late, and whoever asked will ask again.
      if (Payload) this.call("respond", { ID, Payload }).catch(() => undefined);
    });
    return this.call("stream", { Type: `query:${name}` }, sequence);
  }

  /** The first body that answers a command, or undefined if none comes in time. By default `call` gives up first. */
  private ask(command: string, request?: object, timeoutMs = 2 * TIMEOUT_MS): Promise<unknown> {
    const sequence = ++this.sequence;
    let timer: NodeJS.Timeout | undefined;
    return new Promise((resolve, reject) => {
      timer = setTimeout(resolve, timeoutMs).unref();
      this.bodies.set(sequence, resolve);
      this.call(command, request, sequence).catch(reject);
    }).finally(() => {
      clearTimeout(timer);
      this.bodies.delete(sequence);
    });
  }

  private call(command: string, request?: object, sequence = ++this.sequence): Promise<void> {
    if (!this.open) return Promise.reject(new Error("the connection to Serf is closed"));
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => this.socket.destroy(new Error("Serf did not answer")), TIMEOUT_MS);
      this.replies.set(sequence, (error) => {
        clearTimeout(timer);
        this.replies.delete(sequence);
        if (error) reject(new Error(error));
        else resolve();
      });
      const parts = [{ Command: command, Seq: sequence }, ...(request ? [request] : [])];
      this.socket.write(Buffer.concat(parts.map((part) => encode(part))));
    });
  }

  private async read(): Promise<void> {
    let current = 0;
    for await (const message of decodeMultiStream<undefined>(this.socket, { rawStrings: true })) {
      const { data } = header.safeParse(message);
      if (data) this.replies.get((current = data.Seq))?.(data.Error);
      else this.bodies.get(current)?.(message);
    }
  }
}
