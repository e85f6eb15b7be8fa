/** New tenants that are ordered at the same moment share one statement and one flush to disk. */
import { randomUUID } from "node:crypto";
import { setImmediate as nextTurn } from "node:timers/promises";
import { messageOf } from "../../core/errors";
import type { SpecRequest } from "../../spec/defaults";
import { expiryProblems } from "../../spec/expiry";
import type { Plane } from "../plane";
import { readRemoteRequest } from "./intake";
import { listFleet } from "./list";
import { addTenants, createTenant } from "./requests";
import type { TenantRow } from "./rows";

const MAX_TOGETHER = 50;
const REHEARSALS = 30;
const SEARCHES = ["", "a", ""];

interface Waiting {
  request: SpecRequest;
  resolve(row: Promise<TenantRow> | TenantRow): void;
}

export class Arrivals {
  private readonly waiting: Waiting[] = [];
  private isStoring = false;

  constructor(private readonly plane: Plane) {}

  /** As `createTenant`. */
  create(request: SpecRequest): Promise<TenantRow> {
    // It passes only as the repeat of an earlier order.
    if (expiryProblems(undefined, request.spec.expiresAt).length > 0) return createTenant(this.plane, request);
    return new Promise((resolve) => {
      this.waiting.push({ request, resolve });
      if (!this.isStoring) void this.store();
    });
  }

  private async store(): Promise<void> {
    const { plane } = this;
    this.isStoring = true;
    while (this.waiting.length > 0) {
      await nextTurn();
      const batch = this.waiting.splice(0, MAX_TOGETHER);
      const requests = batch.map(({ request }) => request);
      // Whatever goes wrong, each is then tried alone, and gets its own answer.
      const rows = await plane.db.transaction((tx) => addTenants(plane, tx, requests)).catch(() => []);
      batch.forEach(({ request, resolve }, index) => resolve(rows[index] ?? createTenant(plane, request)));
    }
    this.isStoring = false;
  }
}

/** The embedded database compiles its code and reads its files on first use, which no request should wait for. */
export async function warmUp(plane: Plane): Promise<void> {
  const undo = new Error("This was a rehearsal.");
  for (let round = 0; round < REHEARSALS; round++) {
    const request = readRemoteRequest({ name: randomUUID(), baseDomain: "example.com" }, {}, true);
    const rehearsal = plane.db.transaction(async (tx) => {
      await addTenants(plane, tx, [request]);
      await plane.queue.fetch(tx);
      if (round < SEARCHES.length) await listFleet(tx, { limit: 200, search: SEARCHES[round] });
      throw undo;
    });
    const error: unknown = await rehearsal.catch((thrown: unknown) => thrown);
    // It only saves time, so nothing that it meets may stop the start.
    if (error !== undo) return plane.log(`The database could not be warmed up. ${messageOf(error)}`);
  }
}
