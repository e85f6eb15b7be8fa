import { XMLParser } from "fast-xml-parser";
import { AwsV4Signer } from "aws4fetch";
import { sha256Hex } from "../../core/digest";
import { InputError, messageOf, unlessThrows } from "../../core/errors";
import type { Environment } from "../../core/home";
import { poll } from "../../core/retry";
import type { ShardStore } from "./types";

/** For a store to begin its answer, and then for each further megabyte. */
const TIMEOUT_MS = { first: 15_000, perMegabyte: 8_000 };
const MAX_ANSWER_BYTES = 2 ** 20;
const ATTEMPTS = 3;

export interface Bucket {
  /** The scheme, the host and the bucket. */
  url: string;
  /** Empty, or ending in a slash. */
  prefix: string;
  region?: string;
  /** What stands before `_ACCESS_KEY_ID` and `_SECRET_ACCESS_KEY` in the names of its variables. */
  credentials: string;
}

export function isBucket(address: string): boolean {
  return /^s3:/i.test(address);
}

/** The address is never repeated in an error, since it may hold a password by mistake. */
export function parseBucket(address: string): Bucket {
  const url = URL.parse(address.slice("s3:".length));
  if (url?.username || url?.password) {
    throw InputError.at("--store", "holds a password. Set $AWS_ACCESS_KEY_ID and $AWS_SECRET_ACCESS_KEY instead.");
  }
  const [bucket, ...folders] = url?.pathname.split("/").filter(Boolean) ?? [];
  const { region, credentials = "AWS", ...unknown } = Object.fromEntries(url?.searchParams ?? []);
  const words = [bucket ?? "", ...folders, region ?? "any", credentials];
  const plain = words.every((word) => /^[\w.-]+$/.test(word)) && Object.keys(unknown).length === 0;
  if (!url || !/^https?:$/.test(url.protocol) || url.hash || !plain) {
    throw InputError.at(
      "--store",
      "write a bucket as s3:https://HOST/BUCKET[/FOLDER][?region=NAME&credentials=PREFIX].",
    );
  }
  return { url: `${url.origin}/${bucket}`, prefix: folders.map((name) => `${name}/`).join(""), region, credentials };
}

interface XmlAnswer {
  ListBucketResult?: { Contents?: { Key: string }[] };
  Error?: { Code?: string };
}

/** A proxy in front of the store may answer with something that is not XML. */
function parseXml(bytes: Buffer | undefined): XmlAnswer {
  const options = { parseTagValue: false, processEntities: false, isArray: (name: string) => name === "Contents" };
  return unlessThrows(() => new XMLParser(options).parse(String(bytes)) as XmlAnswer) ?? {};
}

export class BucketStore implements ShardStore {
  readonly #bucket: Bucket;
  readonly #prefix: string;
  readonly #env: Environment;

  constructor(
    readonly address: string,
    folder: string,
    env: Environment,
  ) {
    this.#bucket = parseBucket(address);
    this.#prefix = `${this.#bucket.prefix}${folder}/`;
    this.#env = env;
  }

  get(name: string, limit: number): Promise<Buffer | undefined> {
    return this.#request("GET", `/${this.#prefix}${name}`, limit);
  }

  async put(name: string, bytes: Uint8Array): Promise<void> {
    await this.#request("PUT", `/${this.#prefix}${name}`, MAX_ANSWER_BYTES, bytes);
  }

  /** One page holds a thousand names, and a release has a few dozen at most. */
  async list(): Promise<string[]> {
    const query = `?list-type=2&prefix=${encodeURIComponent(this.#prefix)}`;
    const objects = parseXml(await this.#request("GET", query, MAX_ANSWER_BYTES)).ListBucketResult?.Contents ?? [];
    // The names go back into URLs, and a store is not trusted.
    return objects.flatMap(({ Key }) => /^[\w./-]*\/([\w.-]+)$/.exec(Key)?.[1] ?? []);
  }

  async remove(name: string): Promise<void> {
    await this.#request("DELETE", `/${this.#prefix}${name}`, MAX_ANSWER_BYTES);
  }

  async #request(method: string, path: string, limit: number, body?: Uint8Array): Promise<Buffer | undefined> {
    const attempt = async (number: number): Promise<{ status: number; bytes: Buffer } | false> => {
      const answer = await this.#send(method, path, limit, body);
      return (number === ATTEMPTS || (answer.status < 500 && answer.status !== 429)) && answer;
    };
    const { status, bytes } = await poll(attempt, { delayMs: (number) => 200 * number });
    if (status < 300) return bytes;
    const code = /^\w+$/.exec(parseXml(bytes).Error?.Code ?? "")?.[0];
    if (code === "NoSuchKey" && method !== "PUT") return undefined;
    throw new Error(`it answered ${status} ${code ?? ""}`.trim());
  }

  async #send(
    method: string,
    path: string,
    limit: number,
    body?: Uint8Array,
  ): Promise<{ status: number; bytes: Buffer }> {
    const { url, region = this.#env.AWS_REGION, credentials } = this.#bucket;
    const [accessKeyId, secretAccessKey, sessionToken] = ["ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN"].map(
      (name) => this.#env[`${credentials}_${name}`] || undefined,
    );
    if (!accessKeyId || !secretAccessKey) {
      throw new Error(`set $${credentials}_ACCESS_KEY_ID and $${credentials}_SECRET_ACCESS_KEY`);
    }
    const headers = { "x-amz-content-sha256": sha256Hex(body ?? "") };
    const keys = { accessKeyId, secretAccessKey, sessionToken };
    const signed = await new AwsV4Signer({ method, url: url + path, headers, service: "s3", region, ...keys }).sign();

    const timeout = new AbortController();
    const started = performance.now();
    let moved = body?.length ?? 0;
    const watch = setInterval(() => {
      const allowed = TIMEOUT_MS.first + (moved / 2 ** 20) * TIMEOUT_MS.perMegabyte;
      if (performance.now() - started > allowed) timeout.abort(new Error("it did not answer in time"));
    }, 500);
    try {
      const { signal } = timeout;
      const response = await fetch(signed.url, { method, headers: signed.headers, body, redirect: "manual", signal });
      const chunks: Uint8Array[] = [];
      let received = 0;
      for await (const chunk of response.body ?? []) {
        chunks.push(chunk);
        moved += chunk.length;
        if ((received += chunk.length) > (response.ok ? limit : MAX_ANSWER_BYTES)) break;
      }
      return { status: response.status, bytes: Buffer.concat(chunks) };
    } catch (error) {
      throw new Error(messageOf((error as Error).cause ?? error) || "it cannot be reached");
    } finally {
      clearInterval(watch);
    }
  }
}
