import type { VNode } from "preact";
import type { TenantEvent } from "../data/events";
import { inPageTerms } from "../data/page-terms";
import { clockTime, day, fullTime } from "../format";

function textOf(event: TenantEvent): string {
  if (event.type === "phase") return `${event.server} › ${event.phase}: ${event.state}`;
  if (event.type === "resource") return `${event.action} ${event.what}: ${event.state}`;
  return inPageTerms(event.message);
}

function classOf(event: TenantEvent): string | undefined {
  if ("state" in event) return event.state === "failed" ? "tinted bad" : "muted";
  return event.type === "warning" ? "tinted warn" : undefined;
}

export function Activity({ events }: { events: TenantEvent[] }): VNode {
  // The timeline shows when a phase began.
  const shown = events.filter((event) => event.type !== "phase" || event.state !== "started").reverse();
  return (
    <section class="card activity" aria-labelledby="activity">
      <header>
        <h2 id="activity">Activity</h2>
        <p class="muted">Newest first</p>
      </header>
      <ol tabIndex={0} aria-label="Events">
        {shown.map((event, index) => (
          <li key={event.id}>
            {day(event.at) !== day(shown[index - 1]?.at ?? "") && <h3>{day(event.at)}</h3>}
            <time dateTime={event.at} title={fullTime(event.at)}>
              {clockTime(event.at)}
            </time>
            <span class={classOf(event)}>{textOf(event)}</span>
          </li>
        ))}
      </ol>
    </section>
  );
}
