import { unlessThrows } from "../../core/errors";
import type { Sql } from "../../database/sql";
import type { Defaulted } from "../../spec/defaults";
import type { TenantPlacement } from "../../spec/placement";
import type { TenantSpec } from "../../spec/types";
import type { MonthlyCost } from "../../tenants/cost";
import type { Status } from "../../tenants/types";
import type { BackupState } from "../backups/views";
import { firstRow, storable } from "../db/queries";
import type { Health } from "../health/views";
import { unknownTenant } from "../http-error";
import type { Destination } from "../moves/views";
import type { Plane } from "../plane";
import type { Hold } from "../rollouts/views";
import type { Job } from "../views";

export type Action = Job["action"];

/** What a request allows its run, and no later one. */
export interface RunOptions {
  allowReplace?: string[];
  rename?: boolean;
  /** Takes over the stack that has the slug, if the library accepts the spec for it. */
  adopt?: boolean;
  force?: boolean;
  /** With false, a teardown does not wait for a backup. */
  backup?: boolean;
  /** Runs every phase again. */
  repair?: boolean;
  /** For `rollback-release`: the number of the release to return to. */
  release?: number;
  oldSecrets?: boolean;
  /** For `move`. Without it, the move that has begun is finished. */
  destination?: Destination;
}

/** A tenant's wanted spec, the result of its last run, and its one job. */
export interface TenantRow {
  slug: string;
  name: string;
  tier: string;
  url: string | null;
  /** The customer's own domains in the wanted spec. */
  domains: string[];
  /** The wanted spec, encrypted by the vault. */
  sealed_spec: string;
  spec_digest: string;
  /** Counts the edits of the spec. It is the spec's ETag. */
  spec_version: number;
  /** Who made the last edit. Null where that is not known. */
  edited_by: string | null;
  has_two_editors: boolean;
  /** `command` stands for plain Pulumi too. A `program` has the tenant in a stack among other resources. */
  manager: "control-plane" | "command" | "program";
  /** The stack's stamp when it was last compared with this row. */
  stack_stamp: string | null;
  /** Of the spec that the stack had when it was last seen. Null if a job that broke off may have changed it. */
  stack_digest: string | null;
  /** What the spec left out, and so leaves as the servers have it. Null where that is not known. */
  defaulted: Defaulted | null;
  /** The placement of the spec with which it was last healthy. */
  outline: TenantPlacement | null;
  cost: Pick<MonthlyCost, "totals" | "complete"> | null;
  /** Whether a stack under this slug is known to be this tenant's, and not one that was made some other way. */
  owned: boolean;
  /** Whether the spec that is wanted or the one that was last applied protects it. */
  protect: boolean;
  payment_failed: boolean;
  spec_expires_at: Date | null;
  billing_expires_at: Date | null;
  /** The grace period in `billing_expires_at`. */
  grace_days: number | null;
  /** When its subscription's end will suspend it. Cleared once that is asked for, so an operator's resume lasts. */
  suspend_at: Date | null;
  /** Who wants it suspended. A payment ends only the suspension that `billing` asked for. */
  suspension: "operator" | "billing" | null;
  /** Since when it really is suspended. */
  suspended_at: Date | null;
  health: Health | null;
  backup: BackupState | null;
  hold: Hold | null;
  expires_at: Date | null;
  /** Why its teardown began. From then on there is no way back. */
  teardown: "destroy" | "expire" | null;
  /** How the last run ended. */
  outcome: Exclude<Status, "SUSPENDED">;
  error: string | null;
  action: Action | null;
  options: RunOptions;
  /** Who asked for the job, for the audit log. Null for what the control plane does by itself. */
  actor: string | null;
  /** Counts requests, so that a run can tell whether it was overtaken. */
  revision: number;
  /** Any other job for this tenant is stale, and whoever runs one may write nothing. */
  job_id: string | null;
  job_state: Job["state"] | null;
  failures: number;
  worker: string | null;
  heard_at: Date | null;
  retry_at: Date | null;
  status: Status;
  last_event: number;
  /** The event that began the last run. */
  run_event: number;
  created_at: Date;
  updated_at: Date;
}

export type Changes = Partial<Omit<TenantRow, "slug" | "status" | "expires_at" | "last_event">>;

export const NO_JOB = {
  action: null,
  job_id: null,
  job_state: null,
  failures: 0,
  worker: null,
  retry_at: null,
} satisfies Changes;

export async function requireTenant(db: Sql, slug: string): Promise<TenantRow> {
  const row = await firstRow<TenantRow>(db, "SELECT * FROM plane_tenants WHERE slug = $1", [slug]);
  if (!row) throw unknownTenant(slug);
  return row;
}

/** Holds the row until the transaction ends. */
export function lockTenant(tx: Sql, slug: string): Promise<TenantRow | undefined> {
  return firstRow(tx, "SELECT * FROM plane_tenants WHERE slug = $1 FOR UPDATE", [slug]);
}

export function withTenant<T>(plane: Plane, slug: string, work: (tx: Sql, row: TenantRow) => Promise<T>): Promise<T> {
  return plane.db.transaction(async (tx) => {
    const row = await lockTenant(tx, slug);
    if (!row) throw unknownTenant(slug);
    return work(tx, row);
  });
}

/** Runs a statement that writes tenants' rows, and adds to each the event that says so. `$1` is the message. */
async function writeWithEvent(tx: Sql, statement: string, values: unknown[]): Promise<TenantRow[]> {
  const { rows } = await tx.query<TenantRow>(
    `WITH tenant AS (${statement} RETURNING *), event AS (
       INSERT INTO plane_events (slug, id, event)
       SELECT slug, last_event, json_build_object('type', 'status', 'status', status, 'message', $1::text) FROM tenant
     ) SELECT * FROM tenant`,
    values.map((value) => (typeof value === "string" ? storable(value) : value)),
  );
  return rows;
}

/** Returns those whose slug was free. All of the rows have the same columns. */
export function insertTenants(
  tx: Sql,
  tenants: readonly { slug: string; row: Changes }[],
  message: string,
): Promise<TenantRow[]> {
  const columns = ["slug", ...Object.keys(tenants[0]?.row ?? {})];
  const places = tenants.map((_, row) => `(${columns.map((_, at) => `$${row * columns.length + at + 2}`).join()})`);
  const statement = `INSERT INTO plane_tenants (${columns.join()}) VALUES ${places.join()} ON CONFLICT DO NOTHING`;
  return writeWithEvent(tx, statement, [message, ...tenants.flatMap(({ slug, row }) => [slug, ...Object.values(row)])]);
}

/** For a row that this transaction has locked. */
export async function changeTenant(tx: Sql, slug: string, changes: Changes, message: string): Promise<TenantRow> {
  const settings = Object.keys(changes).map((column, index) => `${column} = $${index + 3}, `);
  const statement = `UPDATE plane_tenants
    SET ${settings.join("")} last_event = last_event + 1, updated_at = now() WHERE slug = $2`;
  return (await writeWithEvent(tx, statement, [message, slug, ...Object.values(changes)]))[0] as TenantRow;
}

/** A time before 1970, or one that cannot be read, is a mistake and no reason to destroy a tenant. */
export function isDue({ expires_at, protect }: TenantRow): boolean {
  return !protect && expires_at !== null && Number(expires_at) >= 0 && Number(expires_at) <= Date.now();
}

export function editBy({ spec_version, edited_by, has_two_editors }: TenantRow, editor: string): Changes {
  const isAnother = edited_by !== null && edited_by !== editor;
  return { spec_version: spec_version + 1, edited_by: editor, has_two_editors: has_two_editors || isAnother };
}

export const isMoving = ({ action }: TenantRow): boolean => action === "move" || action === "abandon-move";

export const isManaged = ({ manager }: Pick<TenantRow, "manager">): boolean => manager === "control-plane";

/** Undefined if it cannot be decrypted. The tenant can then still be given a new spec, or be destroyed. */
export function storedSpec({ vault }: Plane, row: TenantRow): TenantSpec | undefined {
  return unlessThrows(() => vault.decrypt<TenantSpec>(row.sealed_spec, row.slug));
}
