/*
 * An operation is a call of the library that is no part of a tenant's status, such as a backup or a read of its logs.
 * Each kind has a performer, which runs in a job's process, and rules, which the service and the workers follow.
 */
import type { Sql } from "../../database/sql";
import type { TenantSpec } from "../../spec/types";
import type { CommonOptions } from "../../tenants/types";
import type { TenantRow } from "../fleet/rows";
import type { Thrown } from "../jobs/tasks";
import type { Plane } from "../plane";
import type { OperationView } from "../views";

export interface OperationContext {
  slug: string;
  /** The spec that the control plane wants. */
  spec: TenantSpec;
  /** For the library. Its `env` names the actor. */
  common: CommonOptions;
  /** A dry run has no servers, and a live tenant may well have its slug. */
  isDryRun: boolean;
}

/** Its input and its value pass through JSON, and the value is not masked. */
export type Performer<Input = never, Value = unknown> = (input: Input, context: OperationContext) => Promise<Value>;

export type Outcome<Value = unknown> = { value: Value; thrown?: undefined } | { value?: undefined; thrown: Thrown };

export interface OperationRow {
  id: string;
  slug: string;
  kind: string;
  actor: string;
  /** Nobody is waiting for it, so it gives way to the others. */
  scheduled: boolean;
  exclusive: boolean;
  sealed_input: string;
  sealed_outcome: string | null;
  state: OperationView["state"];
  /** Counts its starts. Only the worker that made the last may store its outcome. */
  tries: number;
  created_at: Date;
  finished_at: Date | null;
}

export interface Rules<Input = unknown, Value = unknown> {
  /** It takes the tenant's lock, so it waits for the tenant's job and for others that do. */
  isExclusive?: boolean;
  /** Whether it stays, with its value, for `GET /tenants/SLUG/operations`. Any token may read it there. */
  isKept?: boolean;
  /** Runs in the transaction that stores the outcome, with the tenant's row locked. */
  ended?(plane: Plane, tx: Sql, ended: Ended<Input, Value>): Promise<void>;
}

export interface Ended<Input, Value> {
  tenant: TenantRow;
  operation: OperationRow;
  input: Input;
  outcome: Outcome<Value>;
}

export type RulesOf<Performers> = {
  [Kind in keyof Performers]: Performers[Kind] extends Performer<infer Input, infer Value>
    ? Rules<Input, Value>
    : never;
};
