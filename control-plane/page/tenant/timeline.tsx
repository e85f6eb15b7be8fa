import type { VNode } from "preact";
import type { ServerView } from "../../views";
import { duration } from "../format";
import { Icon } from "../parts/icon";
import { Output } from "../parts/output";

type Phase = ServerView["phases"][number];

/** All of a tenant's servers share one axis, so that it shows which waited for which. */
export interface Span {
  start: number;
  end: number;
  now: number;
}

function timesOf({ status, startedAt, finishedAt, durationMs }: Phase, now: number): [number, number] | undefined {
  if (!startedAt) return undefined;
  const start = Date.parse(startedAt);
  const end = finishedAt ? Date.parse(finishedAt) : status === "running" ? now : start + durationMs;
  return [start, Math.max(start, end)];
}

export function spanOf(phases: Phase[], now: number): Span {
  const times = phases.flatMap((phase) => timesOf(phase, now) ?? []);
  const [start, end] = [Math.min(...times), Math.max(...times)];
  // The axis extends past the present during a run, or the bar would look finished.
  const room = phases.some(({ status }) => status === "running") ? (end - start) / 3 : 0;
  return { start, end: end + room, now };
}

function Steps({ steps, status }: Phase): VNode {
  if (steps.length === 0)
    return <p class="steps muted">{status === "pending" ? "It has not run." : "No step has reported."}</p>;
  return (
    <ol class="steps">
      {steps.map(({ step, status, exitCode, durationMs, output }) => (
        <li key={step}>
          <code>{step}</code>
          <span class={status === "failed" ? "tinted bad" : "muted"}>
            {status === "failed" ? `failed with exit code ${exitCode}` : status}
          </span>
          <span class="muted number">{duration(durationMs)}</span>
          {output.trim() && <Output label="Output" text={output} />}
        </li>
      ))}
    </ol>
  );
}

function Row({ phase, span }: { phase: Phase; span: Span }): VNode {
  const times = timesOf(phase, span.now);
  const share = (ms: number): string => `${(100 * ms) / Math.max(span.end - span.start, 1)}%`;
  const hasRun = phase.status !== "pending" && phase.status !== "unchanged";
  return (
    <li>
      <details class={`phase ${phase.status}`}>
        <summary>
          <Icon name={phase.status} label={phase.status} />
          <b>{phase.name}</b>
          <span class="track">
            {times && <span style={{ left: share(times[0] - span.start), width: share(times[1] - times[0]) }} />}
          </span>
          <span class="muted number" aria-hidden={!hasRun}>
            {hasRun ? duration(times ? times[1] - times[0] : phase.durationMs) : phase.status}
          </span>
          <Icon name="chevron" />
        </summary>
        <Steps {...phase} />
      </details>
    </li>
  );
}

export function Timeline({ phases, span }: { phases: Phase[]; span: Span }): VNode {
  return (
    <ol class="timeline" aria-label="Phases">
      {phases.map((phase) => (
        <Row key={phase.name} phase={phase} span={span} />
      ))}
    </ol>
  );
}
