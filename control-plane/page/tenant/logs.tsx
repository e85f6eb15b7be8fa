import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import type { Logs as LogsView } from "../../inspect/views";
import { tenantPath, withQuery } from "../data/api";
import { useSlowResource } from "../data/hooks";
import { go, linkTo } from "../data/route";
import { counted, stamp } from "../format";
import { Output } from "../parts/output";
import { Listed, Loaded, Section } from "../parts/states";

const LINES = 500;
const SPANS = { "": "Any time", "10m": "10 minutes", "1h": "1 hour", "1d": "1 day", "7d": "7 days" };

function Lines({ lines, truncated, warnings }: LogsView): VNode {
  const text = lines.map(({ time, service, text }) => `${stamp(time)}  ${service}  ${text}`).join("\n");
  return (
    <div class="padded stack tall">
      <Listed tone="warn" title={counted(warnings.length, "warning")} items={warnings} />
      {lines.length === 0 ? (
        <p class="muted">Nothing was logged.</p>
      ) : (
        <Output label={`${truncated ? "The newest " : ""}${counted(lines.length, "line")}`} text={text} isLog />
      )}
    </div>
  );
}

export function Logs({ slug, query }: { slug: string; query: URLSearchParams }): VNode {
  const path = tenantPath(slug, "/logs");
  const chosen = { service: query.get("service") ?? "", since: query.get("since") ?? "" };
  const logs = useSlowResource<LogsView>(withQuery(path, { ...chosen, limit: LINES }));
  // They stay on offer when one of them cannot be read.
  const services = useRef<string[]>([]);
  services.current = logs.data?.services ?? services.current;
  const choice = (key: keyof typeof chosen, label: string, options: Record<string, string>): VNode => (
    <label class="inline">
      {label}
      <select
        value={chosen[key]}
        onChange={({ currentTarget }) => go(linkTo(path, { ...chosen, [key]: currentTarget.value }), "replaceState")}
      >
        {Object.entries({ ...options, [chosen[key]]: options[chosen[key]] ?? chosen[key] }).map(([value, text]) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
  const actions = (
    <div class="actions">
      {choice("service", "Service", {
        "": "Default",
        ...Object.fromEntries(services.current.map((name) => [name, name])),
      })}
      {choice("since", "Within", SPANS)}
      <button aria-disabled={logs.isStale} onClick={logs.reload}>
        Refresh
      </button>
    </div>
  );
  return (
    <Section title="Logs" remark={logs.isStale ? "Asking its servers…" : "Oldest first"} actions={actions}>
      <Loaded resource={logs} what="the logs">
        {(data) => <Lines {...data} />}
      </Loaded>
    </Section>
  );
}
