import type { AuditSummary } from "../audit/summary";
import type { Environment } from "../core/home";
import type { Credentials } from "../host/credentials";
import type { DnsRecord } from "../spec/dns-record";
import type { ShownMove } from "../spec/move";
import type { ServerBasics } from "../spec/placement";
import type { Failure, Leftover, PhaseResult } from "../state/results";
import type { DomainResult } from "./domains";

export type Status = "PENDING" | "RUNNING" | "ACTIVE" | "SUSPENDED" | "FAILED" | "ROLLED_BACK" | "DESTROYED";

export interface ProbeResult {
  name: string;
  ok: boolean;
  detail: string;
}

export interface ServerResult extends ServerBasics {
  address?: string;
  sshPort: number;
  hostKey?: string;
  /** Of the cloud-init templates and inputs that the server was onboarded with. */
  fingerprint?: string;
  phases: PhaseResult[];
  probes: ProbeResult[];
}

export type { Credentials, DnsRecord, DomainResult, Failure, Leftover, PhaseResult };

export interface TenantResult {
  status: Status;
  slug: string;
  name?: string;
  /** The Pulumi stack, while there is one. */
  stack?: string;
  /** The app's address, or else the registry's; null for a tenant with neither. */
  url: string | null;
  /** When a control plane tears it down, in ISO 8601. */
  expiresAt?: string;
  /** Since when it is suspended, in ISO 8601. It is there for as long as that lasts, also while `RUNNING`. */
  suspendedAt?: string;
  /** A move that is not over. */
  move?: ShownMove;
  servers: ServerResult[];
  /** Its DNS records. A name that its wildcard answers has none. */
  records?: DnsRecord[];
  /** With `dns: manual`, the same: those that the operator has to make. */
  manualRecords?: DnsRecord[];
  /** The customer's own domains, each with its state and the records that it needs. Absent if there are none. */
  domains?: DomainResult[];
  /** Who is running it, while `RUNNING`. */
  owner?: string;
  error: Failure | null;
  leftovers: Leftover[];
  warnings: string[];
  audit: AuditSummary;
}

export type Progress =
  | { type: "note" | "warning"; message: string }
  | { type: "resource"; state: "started" | "done" | "failed"; action: string; what: string }
  | { type: "phase"; state: "started" | "ok" | "failed" | "unchanged"; server: string; phase: string };

export type ProgressEvent = Progress & {
  /** Null in a call that is about no one tenant, such as a listing. */
  slug: string | null;
  /** The call's id, which its audit records carry too. */
  run: string;
  /** In ISO 8601. */
  at: string;
};

export interface CommonOptions {
  /** Tokens, endpoints, `HIVEFORGE_HOME` and the rest. @default process.env */
  env?: Environment;
  onProgress?: (event: ProgressEvent) => void;
  /** Stops the run, on the servers too. What follows a failure, such as rollback, still happens. */
  signal?: AbortSignal;
}
