import type { ServerResponse } from "node:http";
import { z } from "zod";
import { InputError, unlessThrows } from "../../core/errors";

const pattern = z.string().refine((text) => unlessThrows(() => new RegExp(text)), "must be a regular expression");

const faultSchema = z
  .strictObject({
    /** `dns` can only stall. A query's `method` is its type, and its `path` the name. */
    service: z.enum(["linode", "hetzner", "cloudflare", "acme", "fallback-acme", "images", "dns"]),
    method: z.string().optional(),
    /** A regular expression, tried on the request's path and query. For `images` the registry's host comes first. */
    path: pattern.optional(),
    /** A regular expression, tried on the request's body. */
    body: pattern.optional(),
    /** `lose-reply` carries the request out and then drops the connection. */
    effect: z.enum(["fail", "throttle", "stall", "lose-reply"]),
    /** For `fail`. With 503, a throttled `acme` says that it is busy, not that a quota is used up. @default 500 */
    status: z.int().min(400).max(599).optional(),
    /** How long to stall, or to tell a throttled client to wait. */
    seconds: z.number().min(0).max(86_400).optional(),
    /** How many requests to affect. @default all, until the fault is cleared */
    times: z.int().positive().optional(),
  })
  .refine(({ service, effect }) => service !== "dns" || effect === "stall", {
    path: ["effect"],
    error: "must be stall for dns",
  });

/** Makes the requests that match misbehave. */
export type Fault = z.infer<typeof faultSchema>;

export interface SeenRequest {
  method: string;
  /** With its query. */
  path: string;
  body?: string;
}

/** The misbehaviour that the lab has been told to show. Where several faults match, the oldest wins. */
export class Faults {
  readonly #active = new Map<string, { fault: Fault; left: number }>();
  readonly #hits = new Map<string, number>();
  #added = 0;

  /** @returns An id for `clear`. */
  add(fault: Fault): string {
    const parsed = faultSchema.safeParse(fault);
    if (!parsed.success) {
      throw new InputError(
        parsed.error.issues.map(({ path, message }) => ({ path: ["fault", ...path].join("."), message })),
      );
    }
    const id = `fault-${++this.#added}`;
    this.#active.set(id, { fault: parsed.data, left: fault.times ?? Infinity });
    return id;
  }

  /** Clears one fault, or all. */
  clear(id?: string): void {
    if (id === undefined) this.#active.clear();
    else this.#active.delete(id);
  }

  /** How many requests have met a fault, whether or not it has been cleared since. */
  hits(id: string): number {
    return this.#hits.get(id) ?? 0;
  }

  /** Finds the fault that this request meets, and counts the request against its `times`. */
  take(service: Fault["service"], request: SeenRequest): Fault | undefined {
    for (const [id, entry] of this.#active) {
      if (entry.fault.service !== service || !matches(entry.fault, request)) continue;
      this.#hits.set(id, this.hits(id) + 1);
      if (--entry.left === 0) this.#active.delete(id);
      return entry.fault;
    }
    return undefined;
  }
}

function matches({ method, path, body }: Fault, request: SeenRequest): boolean {
  return (
    (method === undefined || method.toUpperCase() === request.method.toUpperCase()) &&
    new RegExp(path ?? "").test(request.path) &&
    new RegExp(body ?? "").test(request.body ?? "")
  );
}

/**
 * Makes a response misbehave. A stall without `seconds` lasts until the client gives up.
 *
 * @param errorBody The JSON that the service would send with this status.
 * @returns Whether the request is dealt with. If not, the caller serves it as usual.
 */
export async function applyFault(
  fault: Fault | undefined,
  response: ServerResponse,
  errorBody: (status: number, message: string) => unknown = (_, message) => ({ message }),
): Promise<boolean> {
  const refuse = (status: number, message: string, headers = {}): true => {
    response.writeHead(status, { "content-type": "application/json", ...headers });
    response.end(JSON.stringify(errorBody(status, message)));
    return true;
  };
  switch (fault?.effect) {
    case undefined:
      return false;
    case "fail":
      return refuse(fault.status ?? 500, "The lab was told to fail this request");
    case "throttle":
      return refuse(429, "Too many requests", { "retry-after": Math.ceil(fault.seconds ?? 1) });
    case "stall":
      return clientLeavesWithin(fault.seconds, response);
    case "lose-reply":
      Object.assign(response, { write: () => true, flushHeaders: () => undefined, end: () => response.destroy() });
      return false;
  }
}

function clientLeavesWithin(seconds: number | undefined, response: ServerResponse): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = seconds === undefined ? undefined : setTimeout(resolve, seconds * 1000, false);
    response.once("close", () => {
      clearTimeout(timer);
      resolve(true);
    });
  });
}
