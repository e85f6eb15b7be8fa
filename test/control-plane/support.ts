import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import Stripe from "stripe";
import { afterAll } from "vitest";
import { type ServeOptions, startControlPlane } from "../../control-plane";
import type { TenantEvent } from "../../control-plane/fleet/events";
import type { TenantStatus } from "../../control-plane/views";
import { waitFor } from "../../core/retry";
import { BASE, HIVEFORGE, scratch } from "../support/tenants";

export const TOKEN = "a-token-for-the-tests";
export const SIGNING_SECRET = "whsec_for_the_tests";
export const SETTINGS = { HIVEFORGE_API_TOKEN: TOKEN, STRIPE_WEBHOOK_SECRET: SIGNING_SECRET };
/** What machines that share a database have in common. */
export const SHARED_KEYS = { PULUMI_CONFIG_PASSPHRASE: "the stacks' passphrase", HIVEFORGE_AUDIT_KEY: "k".repeat(64) };

export const specOf = (name: string, more: object = {}) => ({ name, baseDomain: BASE, ...more });

/** A caller of the API. */
export class Client {
  constructor(
    readonly url: string,
    private readonly token = TOKEN,
  ) {}

  async send(method: string, path: string, body?: unknown, headers: Record<string, string> = {}) {
    const response = await fetch(this.url + path, {
      method,
      headers: { authorization: `Bearer ${this.token}`, "content-type": "application/json", ...headers },
      body: typeof body === "string" || Buffer.isBuffer(body) ? body : JSON.stringify(body),
    });
    const text = await response.text();
    const isJson = /json(;|$)/.test(response.headers.get("content-type") ?? "");
    return { status: response.status, headers: response.headers, text, body: isJson ? JSON.parse(text) : undefined };
  }

  get = async (path: string) => (await this.send("GET", path)).body;
  status = (slug: string): Promise<TenantStatus> => this.get(`/tenants/${slug}/status`);

  until(slug: string, holds: (status: TenantStatus) => unknown, seconds = 180) {
    return waitFor(`${slug} to meet ${holds}`, seconds, async () => {
      const status = await this.status(slug);
      return holds(status) ? status : undefined;
    });
  }

  settled = (slug: string, seconds?: number) => this.until(slug, ({ job }) => job === null, seconds);

  async create(name: string, more?: object) {
    const { body, text } = await this.send("POST", "/tenants", specOf(name, more));
    if (!body.slug) throw new Error(text);
    return this.settled(body.slug);
  }

  events = async (slug: string) => eventsIn((await this.send("GET", `/tenants/${slug}/events?follow=false`)).text);

  /** How many runs the audit chain says were started. */
  async runs(slug: string) {
    const { records } = await this.get(`/tenants/${slug}/audit?limit=1000`);
    return records.filter(({ kind, event }: Record<string, string>) => kind === "run" && event === "started").length;
  }

  /** Delivers an event as Stripe does. */
  deliver(event: object, signing: { secret?: string; timestamp?: number } = {}) {
    const payload = JSON.stringify(event, null, 2);
    const signature = Stripe.webhooks.generateTestHeaderString({ payload, secret: SIGNING_SECRET, ...signing });
    return this.send("POST", "/billing/webhook", payload, { authorization: "", "stripe-signature": signature });
  }
}

export function eventsIn(text: string): TenantEvent[] {
  return [...text.matchAll(/^data: (.*)\n\n/gm)].map(([, data]) => JSON.parse(data!));
}

export const secondsAgo = (seconds: number) => Math.floor(Date.now() / 1000) - seconds;

export function stripeEvent(type: string, object: object, created = secondsAgo(0)) {
  return { id: `evt_${randomUUID()}`, object: "event", type, created, livemode: false, data: { object } };
}

/** A paid checkout whose session, customer and subscription are all named after `key`. */
export function checkout(key: string, name: string, more: object = {}, type = "checkout.session.completed") {
  return stripeEvent(type, {
    ...{ id: `cs_${key}`, object: "checkout.session", mode: "subscription", payment_status: "paid" },
    ...{ customer: `cus_${key}`, subscription: `sub_${key}`, metadata: { tier: "standard" } },
    custom_fields: [{ key: "name", type: "text", text: { value: name } }],
    ...more,
  });
}

/** A dry-run service in this process, on a new embedded database unless `env` names another. */
export async function dryRunService({ env, ...options }: ServeOptions = {}) {
  const home = scratch();
  const lines: string[] = [];
  const service = await startControlPlane({
    ...{ port: 0, target: { mode: "dry-run" }, log: (line) => lines.push(line) },
    ...options,
    env: { PATH: process.env.PATH, HIVEFORGE_HOME: home, ...SETTINGS, ...env },
  });
  return { api: new Client(service.url), home, lines, stop: () => service.stop(AbortSignal.abort()) };
}

const started = new Set<() => Promise<unknown>>();
afterAll(() => Promise.all([...started].map((kill) => kill())));

/** `hiveforge serve` or `worker` as a process, once it is ready or has ended. */
export async function launch(args: string[], env: Record<string, string | undefined>, wrap = (argv: string[]) => argv) {
  const [file, ...rest] = wrap([...HIVEFORGE, ...args]);
  const child = spawn(file!, rest, { env: { PATH: process.env.PATH, ...env }, stdio: ["ignore", "pipe", "pipe"] });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
  let isClosed = false;
  const ended = once(child, "close").then(([code]) => ((isClosed = true), code as number | null));
  const signal = (name: NodeJS.Signals) => (child.kill(name), ended);
  started.add(() => signal("SIGKILL"));
  await waitFor(
    `${args[0]} to start`,
    300,
    async () => isClosed || /Listening|waiting for jobs/.test(output) || undefined,
  );
  const url = /Listening on (\S+)/.exec(output)?.[1] ?? "";
  return { pid: child.pid!, url, api: new Client(url), output: () => output, ended, signal };
}
