/** Fetches the sites that are due. A service claims each for its turn, so several services share the work. */
import { messageOf } from "../../core/errors";
import type { Fetched, Site } from "../../tenants/check/site";
import { withTenant } from "../fleet/rows";
import type { Plane } from "../plane";
import { type Known, type Verdict, certificateProblem, judgeFetch } from "./decide";
import { type Fetcher, newFetcher } from "./fetcher";
import { isCutOff, noteNetworkOut, noteNetworkWorks } from "./network";
import { PlannedOutages, underWay } from "./planned";
import { IS_WATCHED, nextTurn, observe, watchOf } from "./watches";

/** Longer than a turn can take. Only the claims of a service that has died run out. */
const CLAIM_SECONDS = 60;
/** A reboot, a backup or a restore that keeps a site down for longer is an outage after all. */
const PLANNED_MS = 15 * 60_000;
const MIN_BATCH = 20;

interface Claimed extends Pick<Known, "slug" | "health" | "failing_since" | "is_down" | "certificate_problem"> {
  site: Site;
  /** By the database's clock. */
  at: Date;
  /** The job in hand, if that takes the site away. */
  job: "reboot" | "rename" | null;
}

interface Turn {
  watch: Claimed;
  fetched: Fetched;
  verdict?: Verdict | "suspect";
}

const isSuspect = ({ verdict }: Turn): boolean => verdict === "suspect";

export class SiteWatcher {
  private readonly fetcher: Fetcher;
  private readonly planned: PlannedOutages;
  private readonly batches = new Set<Promise<void>>();
  private lastError?: string;
  private isClosed = false;

  constructor(
    private readonly plane: Plane,
    private readonly periodSeconds: number,
    private readonly tickSeconds: number,
  ) {
    this.fetcher = newFetcher(plane);
    this.planned = new PlannedOutages(plane.env);
  }

  /** Starts the fetches that are due. It does not wait for them, as a silent site takes ten seconds. */
  async tick(): Promise<void> {
    const claimed = await this.claim();
    if (claimed.length === 0) return;
    const batch: Promise<void> = this.run(claimed)
      .then(
        () => void (this.lastError = undefined),
        (error: unknown) => this.giveUp(claimed, error),
      )
      .finally(() => this.batches.delete(batch));
    this.batches.add(batch);
  }

  async close(): Promise<void> {
    this.isClosed = true;
    this.fetcher.close();
    await Promise.all(this.batches);
    await this.planned.close();
  }

  /** It takes at most three ticks' share, so that those which are overdue after a start do not all go at once. */
  private async claim(): Promise<Claimed[]> {
    const { rows } = await this.plane.db.query<Claimed>(
      `WITH due AS MATERIALIZED (
         SELECT slug, health, CASE WHEN job_state = 'running' AND action = 'reboot' THEN 'reboot'
                                   WHEN job_state = 'running' AND url <> site->>'origin' THEN 'rename' END AS job
         FROM plane_watches JOIN plane_tenants USING (slug)
         WHERE fetch_at <= now() AND site IS NOT NULL AND (claimed_until IS NULL OR claimed_until < now()) AND ${IS_WATCHED}
         ORDER BY fetch_at LIMIT (SELECT greatest($3::int, ceil(count(*) * $2::float8)::int) FROM plane_watches)
         FOR UPDATE OF plane_watches SKIP LOCKED)
       UPDATE plane_watches AS watch
       SET fetch_at = ${nextTurn("fetch_at", "$1::float8")}, claimed_until = now() + make_interval(secs => $4)
       FROM due WHERE watch.slug = due.slug
       RETURNING due.*, site, failing_since, is_down, certificate_problem, now() AS at`,
      [this.periodSeconds, (3 * this.tickSeconds) / this.periodSeconds, MIN_BATCH, CLAIM_SECONDS],
    );
    return rows;
  }

  private async giveUp(claimed: Claimed[], error: unknown): Promise<void> {
    const message = `The sites cannot be watched. ${messageOf(error)}`;
    if (message !== this.lastError && !this.isClosed) this.plane.log(message);
    this.lastError = message;
    const release = "UPDATE plane_watches SET claimed_until = NULL WHERE slug = ANY($1::text[])";
    await this.plane.db.query(release, [claimed.map(({ slug }) => slug)]).catch(() => undefined);
  }

  private async fetch(watch: Claimed): Promise<Turn> {
    const fetched = await this.fetcher.fetch(watch.site);
    return { watch, fetched, verdict: judgeFetch(watch, fetched) };
  }

  private async run(claimed: Claimed[]): Promise<void> {
    const turns = await Promise.all(claimed.map((watch) => this.fetch(watch)));
    await this.store(turns.filter((turn) => !isSuspect(turn)));
    const suspects = turns.filter(isSuspect);
    const silent = suspects.find(({ fetched }) => !fetched.answered);
    if (silent && !turns.some(({ fetched }) => fetched.answered) && (await isCutOff(this.plane, this.fetcher))) {
      const isOut = await noteNetworkOut(this.plane, this.periodSeconds, `${silent.fetched.problem}`);
      const verdict: Verdict = {
        state: "unknown",
        detail: "No site answers the control plane. Its network may be out.",
      };
      return this.store(suspects.map((turn) => ({ ...turn, verdict: isOut ? verdict : undefined })));
    }
    await this.store(await Promise.all(suspects.map((turn) => this.confirm(turn))));
  }

  private async confirm(turn: Turn): Promise<Turn> {
    const { watch } = turn;
    const planned = watch.job ? underWay(watch.job) : await this.planned.of(watch.slug);
    const isOverdue = planned?.isBrief && Number(watch.at) - Number(watch.failing_since) > PLANNED_MS;
    if (planned && !isOverdue) return { ...turn, verdict: { state: "unknown", detail: planned.detail } };
    // A reboot may have ended, or our network have come back, since it failed.
    const again = await this.fetch(watch);
    return isSuspect(again) ? { ...again, verdict: { state: "down", detail: `${again.fetched.problem}` } } : again;
  }

  private async store(turns: Turn[]): Promise<void> {
    const heard = turns.find(({ fetched }) => fetched.answered);
    if (heard) await noteNetworkWorks(this.plane, heard.watch.at);
    for (const turn of turns) await this.storeChange(turn);
    if (turns.length === 0) return;
    const fetches = turns.map(({ watch: { slug, at }, fetched: { problem, answered, certificate } }) => ({
      ...{ slug, at, answered, failed: problem !== undefined },
      until: certificate && new Date(certificate.until),
    }));
    await this.plane.db.query(
      `UPDATE plane_watches AS watch SET claimed_until = NULL, fetched_at = at,
         answered_at = CASE WHEN answered THEN at ELSE answered_at END,
         failing_since = CASE WHEN failed THEN coalesce(failing_since, at) END,
         certificate_expires_at = coalesce(until, certificate_expires_at)
       FROM json_to_recordset($1::text::json) AS turn (slug text, at timestamptz, answered boolean, failed boolean, until timestamptz)
       WHERE watch.slug = turn.slug COLLATE "C"`,
      [JSON.stringify(fetches)],
    );
  }

  /** Most fetches find what the last one did, and leave the tenant's row alone. */
  private async storeChange({ watch, fetched: { certificate }, verdict: judged }: Turn): Promise<void> {
    const { slug, site, health, certificate_problem: known } = watch;
    const verdict = judged === "suspect" ? undefined : judged;
    const problem = certificate ? certificateProblem(site.origin, certificate, Date.now()) : known;
    if (problem === known && (!verdict || (verdict.state === health?.state && verdict.detail === health.detail)))
      return;
    const alerts = await withTenant(this.plane, slug, async (tx) => {
      const now = await watchOf(tx, slug);
      return now?.is_watched ? observe(tx, now, { verdict, certificate_problem: problem }) : [];
    });
    for (const alert of alerts) this.plane.log(alert);
  }
}
