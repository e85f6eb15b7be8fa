import { Gauge, Histogram, Registry } from "prom-client";
import { fleetTotals } from "../fleet/list";
import { HEALTH_STATES } from "../health/views";
import { IS_WATCHED } from "../health/watches";
import type { Plane } from "../plane";
import { knownSpares } from "../spares/store";
import { SPARE_STATES } from "../spares/views";
import { job, order } from "../views";
import type { App } from "./schemas";

type Reading = [label: string, value: number];

/** No label names a tenant, so their number does not grow with the fleet. */
export function metricsRoute(app: App, { db }: Plane): void {
  const registry = new Registry();
  const registers = [registry];
  const gauge = (name: string, help: string, label: string, read: () => Promise<Reading[]>): Gauge =>
    new Gauge({
      ...{ name: `hiveforge_${name}`, help, labelNames: [label], registers },
      async collect() {
        const readings = await read();
        this.reset();
        for (const [each, value] of readings) this.set({ [label]: each }, value);
      },
    });
  /** How many rows meet each condition, zeroes included. */
  const count = (table: string, conditions: Record<string, string>) => async (): Promise<Reading[]> => {
    const columns = Object.entries(conditions).map(
      ([name, test]) => `count(*) FILTER (WHERE ${test})::int AS "${name}"`,
    );
    return Object.entries(
      (await db.query<Record<string, number>>(`SELECT ${columns.join()} FROM ${table}`, [])).rows[0] ?? {},
    );
  };
  const each = (column: string, { options }: { options: string[] }): Record<string, string> =>
    Object.fromEntries(options.map((value) => [value, `${column} = '${value}'`]));

  gauge("tenants", "Tenants by status.", "status", async () => Object.entries((await fleetTotals(db)).counts));
  gauge("monthly_cost", "The fleet's servers at listed prices.", "currency", async () =>
    (await fleetTotals(db)).monthlyCost.map(({ currency, amount }) => [currency, amount]),
  );
  gauge("spares", "Spares by state.", "state", async () => {
    const { spares } = await knownSpares(db);
    return SPARE_STATES.map((state) => [state, spares.filter((spare) => spare.state === state).length]);
  });
  gauge("spares_monthly_cost", "The spares' servers at listed prices.", "currency", async () =>
    (await knownSpares(db)).monthlyCost.totals.map(({ currency, amount }) => [currency, amount]),
  );
  gauge("jobs", "Jobs by state.", "state", count("plane_tenants", each("job_state", job.shape.state)));
  gauge("orders", "Checkouts by state.", "state", count("plane_orders", each("state", order.shape.state)));
  const states = HEALTH_STATES.map((state) => [
    state,
    `${IS_WATCHED} AND url IS NOT NULL AND coalesce(health->>'state', 'unknown') = '${state}'`,
  ]);
  gauge("sites", "Watched sites by health.", "state", count("plane_tenants", Object.fromEntries(states)));
  const rollouts = each("state", { options: ["running", "stopped"] });
  gauge("rollouts", "Rollouts that have not ended.", "state", count("plane_rollouts", rollouts));
  const network = { out: "network_out_since IS NOT NULL" };
  gauge("network", "1 while no site answers from here.", "state", count("plane_health", network));
  const messages = { waiting: "true", late: "created_at < now() - interval '5 minutes'" };
  gauge("webhook_messages", "Messages that have not been delivered.", "state", count("plane_notifications", messages));
  const hasProblem = (kind: string): string => `${IS_WATCHED} AND health->'problems' @> '[{"kind": "${kind}"}]'`;
  const troubles = {
    payment_failed: "payment_failed AND outcome <> 'DESTROYED'",
    run_failed: "error IS NOT NULL AND action IS NULL",
    run_delayed: "action = 'up' AND failures > 0",
    teardown_failed: "action IN ('destroy', 'expire', 'rollback') AND failures > 0",
    suspension_failed: "action IN ('suspend', 'resume') AND failures > 0",
    backup_failed: "backup->>'error' IS NOT NULL AND outcome <> 'DESTROYED'",
    backup_overdue: "backup->>'overdue' = 'true' AND outcome <> 'DESTROYED'",
    disk_full: hasProblem("disk"),
    certificate_expiring: hasProblem("certificate"),
    check_findings: `${IS_WATCHED} AND health->'problems' <> '[]'`,
    expired_but_protected: "protect AND expires_at <= now() AND outcome <> 'DESTROYED'",
  };
  gauge("tenants_in_trouble", "Tenants that need an operator.", "reason", count("plane_tenants", troubles));
  new Gauge({
    ...{ name: "process_resident_memory_bytes", help: "Resident memory, without jobs.", registers },
    collect() {
      this.set(process.memoryUsage.rss());
    },
  });
  const requests = new Histogram({
    ...{ name: "hiveforge_http_request_duration_seconds", help: "How long requests take.", registers },
    labelNames: ["method", "route", "status"],
  });
  app.addHook("onResponse", async ({ method, routeOptions }, { statusCode, elapsedTime }) => {
    requests.observe({ method, route: routeOptions.url ?? "other", status: statusCode }, elapsedTime / 1000);
  });

  app.get("/metrics", { schema: { summary: "For Prometheus", streams: "text/plain" } }, async (_request, reply) =>
    reply.type(registry.contentType).send(await registry.metrics()),
  );
}
