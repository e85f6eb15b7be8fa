/** New tenants that are ordered at the same moment share one statement and one flush to disk. */
import { setImmediate as nextTurn } from "node:timers/promises";
import { expiryProblems } from "../../spec/expiry";
import type { Plane } from "../plane";
import { type TenantOrder, addTenants, createTenant } from "./requests";
import type { TenantRow } from "./rows";

const MAX_TOGETHER = 50;

interface Waiting {
  request: TenantOrder;
  resolve(row: Promise<TenantRow> | TenantRow): void;
}

export class BatchedInserts {
  private readonly waiting: Waiting[] = [];
  private isStoring = false;

  constructor(private readonly plane: Plane) {}

  /** As `createTenant`. */
  create(request: TenantOrder): Promise<TenantRow> {
    // An expiry in the past is accepted only in the repeat of an earlier order, which `createTenant` recognises.
    if (expiryProblems(undefined, request.spec.expiresAt).length > 0) return createTenant(this.plane, request);
    if (request.spec.domains) return createTenant(this.plane, request);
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
