/** What the API answers. These schemas make the OpenAPI document and the types of the code that fills them. */
import { z } from "zod";
import type { FormField } from "../spec/key";
import { backupState } from "./backups/views";
import { advice, withApiTerms } from "./fleet/api-terms";
import { HEALTH_STATES, health } from "./health/views";
import { hold } from "./rollouts/views";
import { spareTotals } from "./spares/views";

export const STATUSES = ["PENDING", "RUNNING", "ACTIVE", "SUSPENDED", "FAILED", "ROLLED_BACK", "DESTROYED"] as const;
/** `problems` is a tenant with any, such as a full disk, whatever the state of its site. */
export const HEALTH_FILTERS = [...HEALTH_STATES, "problems"] as const;

const time = z.iso.datetime();
const price = z.object({ amount: z.number(), currency: z.string() });
const problem = z.object({ path: z.string(), message: advice });

const failure = z.object({
  message: advice,
  server: z.string().optional(),
  phase: z.string().optional(),
  step: z.string().optional(),
  command: z.string().optional(),
  output: advice.optional().describe("The end of the failing step's output, redacted"),
  problems: z.array(problem).optional().describe("Why a run was refused, key by key"),
});

export const cost = z.object({ totals: z.array(price), complete: z.boolean() });

export const job = z.object({
  action: z
    .enum([
      "up",
      "destroy",
      "expire",
      "rollback",
      "rollback-release",
      "reboot",
      "suspend",
      "resume",
      "move",
      "abandon-move",
    ])
    .describe("`rollback` deletes what a failed run left"),
  state: z
    .enum(["queued", "running", "waiting", "retrying"])
    .describe("`waiting` is for a rate limit or another run; `retrying` follows a failure"),
  backup: z.boolean().describe("Whether this is a teardown that deletes nothing until a backup has worked"),
  failures: z.int(),
  worker: z.string().nullable(),
  retryAt: time.nullable(),
});

export const tenantSummary = z.object({
  slug: z.string(),
  name: z.string(),
  status: z.enum(STATUSES),
  tier: z.string(),
  url: z.string().nullable(),
  monthlyCost: cost.nullable().describe("Of the servers that exist, at listed prices; one total for each currency"),
  expiresAt: time.nullable(),
  paymentFailed: z.boolean(),
  protect: z.boolean(),
  managed: z.boolean().describe("False for a tenant that was made elsewhere, until it is taken over"),
  suspended: z.object({ since: time, by: z.enum(["operator", "billing"]) }).nullable(),
  suspendsAt: time.nullable().describe("When the end of its subscription will suspend it"),
  health: health.nullable().describe("Apart from `status`, which is that of its last run"),
  backup: backupState.nullable(),
  hold: hold.nullable().describe("Why rollouts leave it out"),
  job: job.nullable(),
  error: z.object({ message: advice }).nullable(),
  createdAt: time,
  updatedAt: time,
});

const step = z.object({
  step: z.string(),
  status: z.enum(["ok", "changed", "drifted", "failed"]),
  exitCode: z.int(),
  durationMs: z.number(),
  output: z.string(),
});

const phase = z.object({
  name: z.string(),
  status: z.enum(["pending", "running", "ok", "failed", "unchanged"]),
  startedAt: time.nullable(),
  finishedAt: time.nullable(),
  durationMs: z.number(),
  steps: z.array(step),
});

const server = z.object({
  label: z.string(),
  role: z.string(),
  cloud: z.string(),
  providerId: z.string().optional(),
  region: z.string().optional(),
  plan: z.string().optional(),
  address: z.string().optional(),
  sshPort: z.int(),
  hostKey: z.string().optional(),
  phases: z.array(phase),
  probes: z.array(z.object({ name: z.string(), ok: z.boolean(), detail: z.string() })),
});

export const tenantStatus = tenantSummary.extend({
  error: failure.nullable(),
  servers: z.array(server),
  leftovers: z.array(z.object({ cloud: z.string(), kind: z.string(), id: z.string(), label: z.string() })),
  warnings: z.array(advice),
  lastEvent: z.int().describe("The id of the newest event that this status reflects"),
});

export const domainList = z.object({
  domains: z.array(
    z.object({
      name: z.string().describe("In punycode"),
      state: z.enum(["live", "waiting", "unknown"]),
      reason: z.string().optional().describe("Why it is not live"),
      records: z
        .array(z.object({ name: z.string(), type: z.enum(["CNAME", "A", "AAAA"]), content: z.string() }))
        .describe("For the customer to make"),
    }),
  ),
});

export const tenantPage = z.object({
  tenants: z.array(tenantSummary),
  next: z.string().nullable().describe("Pass it as `after` for the next page"),
  previous: z.string().nullable().describe("Pass it as `before` for the page before"),
  offset: z.int().describe("How many of the tenants that match come before this page"),
  total: z.int().describe("How many match `search`, `status` and `health`"),
  counts: z.record(z.enum(STATUSES), z.int()).describe("What `total` would be with each `status`"),
  healthCounts: z.record(z.enum(HEALTH_FILTERS), z.int()).describe("What `total` would be with each `health`"),
  monthlyCost: z.array(price).describe("The sum over all the tenants that match"),
  unpriced: z.int().describe("How many of those have a server whose price is not known, or is out of date"),
  spares: spareTotals.describe("All the spare servers, which are no tenant's and are not in `monthlyCost`"),
  mode: z.enum(["live", "lab", "dry-run"]),
});

export const auditPage = z.object({
  verdict: z.object({
    ok: z.boolean(),
    verdict: z.string(),
    badIndex: z.int().nullable(),
    stackHead: z.int().nullable().describe("The newest record that the stack knows, or null if no stack was checked"),
    records: z.int(),
    message: advice,
  }),
  records: z
    .array(z.looseObject({ seq: z.number(), kind: z.string() }))
    .describe("One for each line. A line that is no record has the kind `unreadable`, and its start as `text`"),
  offset: z.int().describe("The position of the first of these in the log, from 0, as `badIndex` counts"),
  total: z.int().describe("How many lines the log has"),
  next: z.int().nullable().describe("Pass it as `after` for the next page"),
});

export const order = z.object({
  id: z.string().describe("Stripe's id of the checkout session"),
  state: z.enum(["unpaid", "held", "lapsed", "dismissed", "fulfilled"]),
  name: z.string(),
  tier: z.string().nullable(),
  slug: z.string().nullable(),
  customer: z.string().nullable(),
  subscription: z.string().nullable(),
  amount: price.nullable(),
  email: z.string().nullable(),
  problem: advice.nullable().describe("Why a paid order is held"),
  createdAt: time,
});

export const orderPage = z.object({
  orders: z.array(order),
  next: z.string().nullable(),
  tiers: z.array(z.string()).describe("Those that have a template"),
});

export const operation = z.object({
  id: z.string(),
  slug: z.string(),
  kind: z.string(),
  state: z.enum(["queued", "running", "done", "failed"]),
  actor: z.string(),
  result: z.unknown().overwrite(withApiTerms).optional(),
  error: failure.pick({ message: true, problems: true }).nullable(),
  createdAt: time,
  finishedAt: time.nullable(),
});

export const problemDetails = z.object({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  detail: z.string(),
  problems: z.array(problem).optional(),
});

/** A field of the page's form. */
export interface FieldSpec extends FormField {
  /** As the API gives it in a problem with the field. */
  path: string;
  /** The first is the spec's default. */
  options?: string[];
  isRequired?: boolean;
}

export type HealthFilter = (typeof HEALTH_FILTERS)[number];
export type Failure = z.infer<typeof failure>;
export type Job = z.infer<typeof job>;
export type ServerView = z.infer<typeof server>;
export type TenantSummary = z.infer<typeof tenantSummary>;
export type TenantStatus = z.infer<typeof tenantStatus>;
export type DomainList = z.infer<typeof domainList>;
export type TenantPage = z.infer<typeof tenantPage>;
export type AuditPage = z.infer<typeof auditPage>;
export type OrderView = z.infer<typeof order>;
export type OrderPage = z.infer<typeof orderPage>;
export type OperationView = z.infer<typeof operation>;
export type Problem = z.infer<typeof problem>;
