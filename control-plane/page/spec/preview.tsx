import type { VNode } from "preact";
import type { Preview } from "../../inspect/views";
import { inPageTerms } from "../data/page-terms";
import { counted, money } from "../format";
import { Icon } from "../parts/icon";
import { Output } from "../parts/output";
import { Listed, Notice, Section } from "../parts/states";
import { Table } from "../parts/table";

function costText({ before, after, complete }: NonNullable<Preview["cost"]>): string {
  const [was, will] = [money(before.totals) || "nothing", money(after.totals) || "nothing"];
  const text = was === will ? `It still costs ${will} a month.` : `Its monthly cost goes from ${was} to ${will}.`;
  return complete ? text : `${text} Some prices are not known.`;
}

function Work({ resources, phases }: Preview): VNode | null {
  const items = [
    ...resources.map(({ action, cloud, kind, label, diff }) => ({
      title: `${action} ${cloud} ${kind} ${label}`,
      diff,
    })),
    ...phases.map(({ server, phase, steps }) => ({
      title: `run ${server} › ${phase}`,
      diff: steps
        .flatMap(({ step, change, diff }) => (change === "same" ? [] : `${step}: ${change}\n${diff}`))
        .join("\n"),
    })),
  ];
  if (items.length === 0) return null;
  return (
    <Section title="What would run">
      <ol class="timeline">
        {items.map(({ title, diff }) => (
          <li key={title}>
            <details class="work">
              <summary>
                <span>{title}</span>
                <Icon name="chevron" />
              </summary>
              <div class="steps">
                {diff.trim() ? <Output label="Changes" text={diff} /> : <p class="muted">There is no more to show.</p>}
              </div>
            </details>
          </li>
        ))}
      </ol>
    </Section>
  );
}

const shown = (json: string | null): VNode => (json === null ? <span class="muted">None</span> : <code>{json}</code>);

/** What an edit would do, the costliest first. */
export function PreviewReport({ preview }: { preview: Preview }): VNode {
  const { status, changes, refusals, error, dangers, cost, warnings } = preview;
  const reasons = refusals.map(({ path, message }) => `${path}: ${message}`);
  return (
    <>
      <Listed tone="bad" title="Data would be lost" items={dangers.map(({ message }) => message)} />
      <Listed tone="bad" title="This edit would be refused" items={reasons} />
      {error && reasons.length === 0 && (
        <Notice tone="warn" title={status === "refused" ? "This edit would be refused" : "The preview is not complete"}>
          <p>{inPageTerms(error)}</p>
        </Notice>
      )}
      <Listed tone="warn" title={counted(warnings.length, "warning")} items={warnings} />
      <Section title="Changes to the spec" remark={cost && costText(cost)}>
        {changes.length === 0 ? (
          <p class="padded muted">The spec stays as it is.</p>
        ) : (
          <Table
            label="Changes"
            rows={changes}
            keyOf={({ path }) => path}
            columns={{
              Key: ({ path }) => <code>{path}</code>,
              Now: ({ before }) => shown(before),
              Afterwards: ({ after }) => shown(after),
            }}
          />
        )}
      </Section>
      <Work {...preview} />
    </>
  );
}
