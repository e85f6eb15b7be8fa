import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { AuditPage, TenantStatus } from "../../views";
import { request, tenantPath, withQuery } from "../data/api";
import { useAction, useResource } from "../data/hooks";
import { useCanChange } from "../data/login";
import { inPageTerms } from "../data/page-terms";
import { linkTo } from "../data/route";
import { count, counted, stamp } from "../format";
import { Icon } from "../parts/icon";
import { Output } from "../parts/output";
import { Pager } from "../parts/pager";
import { Empty, Failed, Loaded, Notice } from "../parts/states";

type AuditRecord = AuditPage["records"][number];

const PAGE_SIZE = 100;
/** Each request verifies the whole chain. */
const REFRESH_MS = 60_000;
const DOWNLOAD_MS = 600_000;

/** Nothing is assumed of a field's type, since the record may have been altered. */
function gistOf(record: AuditRecord): string {
  const words = (keys: string[], between: string): string =>
    keys.flatMap((key) => (typeof record[key] === "string" ? record[key] : [])).join(between);
  const { exit_code: code, changed, steps } = record;
  const outcome =
    typeof code === "number"
      ? code === 0
        ? changed
          ? "changed"
          : "ok"
        : `exit code ${code}`
      : Array.isArray(steps)
        ? counted(steps.length, "step")
        : words(["operation", "event", "status"], " ");
  if (record.kind === "unreadable") return words(["text"], "");
  const place = words(["server", "phase", "step"], " › ");
  return place ? `${place}: ${outcome}` : `${outcome} by ${words(["actor"], "")}`;
}

function Entry({ record, position, isBad }: { record: AuditRecord; position: number; isBad: boolean }): VNode {
  const [isOpen, setOpen] = useState(false);
  const { ts, kind, command, output, error, exit_code: code } = record;
  return (
    <li>
      <details
        class={isBad ? "record altered bad" : "record"}
        onToggle={({ currentTarget }) => setOpen(currentTarget.open)}
      >
        <summary>
          <span class="muted number">{position}</span>
          <time class="muted">{stamp(String(ts))}</time>
          <span class={`badge ${kind === "command" || kind === "intent" || kind === "phase" ? "quiet" : "busy"}`}>
            {kind}
          </span>
          <span class={error || code ? "tinted bad" : undefined}>
            {isBad && <b>The chain breaks here. </b>}
            {gistOf(record)}
          </span>
          <Icon name="chevron" />
        </summary>
        {isOpen && (
          <div class="steps">
            {typeof command === "string" && <Output label="Command" text={command} />}
            {typeof output === "string" && output && <Output label="Output" text={output} isLog />}
            <Output label="Record" text={JSON.stringify(record, null, 2)} />
          </div>
        )}
      </details>
    </li>
  );
}

async function download(path: string, name: string, method?: "POST"): Promise<void> {
  const link = document.createElement("a");
  const file = await request(path, { method, signal: AbortSignal.timeout(DOWNLOAD_MS) });
  link.href = URL.createObjectURL(await file.blob());
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export function Audit({ tenant: { slug, lastEvent }, query }: { tenant: TenantStatus; query: URLSearchParams }): VNode {
  const from = Number(/^\d{1,9}$/.exec(`${query.get("from")}`)?.[0] ?? 0);
  const path = tenantPath(slug, "/audit");
  const audit = useResource<AuditPage>(withQuery(path, { offset: from, limit: PAGE_SIZE }), REFRESH_MS);
  const [saving, canChange] = [useAction(), useCanChange()];
  const saveLog = (): Promise<void> => download(`${path}.jsonl?checkpoint=true`, `${slug}.jsonl`);
  const saveProof = (): Promise<void> => download(`${path}/proof`, `${slug}-proof.tar`, "POST");
  useEffect(audit.reload, [lastEvent]);
  const link = (offset: number): string => linkTo(path, { from: offset > 0 ? offset : null });

  function show({ verdict, records, offset, total }: AuditPage): VNode {
    const { ok, badIndex, message } = verdict;
    const end = offset + records.length;
    const links = {
      First: from > 0 && link(0),
      Previous: from > 0 && link(from - PAGE_SIZE),
      Next: end < total && link(end),
      Last: end < total && link(total - PAGE_SIZE),
    };
    return (
      <>
        <Notice
          tone={verdict.verdict === "intact" ? "good" : ok || verdict.verdict === "missing" ? "warn" : "bad"}
          title={`Verdict: ${verdict.verdict}`}
        >
          <p>
            {inPageTerms(message)} {badIndex !== null && <a href={link(badIndex - 2)}>Go to record {badIndex}</a>}
          </p>
        </Notice>
        <Failed title="Not downloaded" error={saving.error} />
        {records.length > 0 ? (
          <section class="card" aria-label="Records" aria-busy={audit.isStale}>
            <header>
              <h2>Records</h2>
              <p class="muted">Oldest first</p>
              <button aria-disabled={saving.isBusy} onClick={() => saving.run(saveLog)}>
                Download the log
              </button>
              {canChange && (
                <button aria-disabled={saving.isBusy} onClick={() => saving.run(saveProof)}>
                  Proof for an auditor
                </button>
              )}
            </header>
            <ol class="timeline">
              {records.map((record, index) => (
                <Entry
                  key={offset + index}
                  record={record}
                  position={offset + index}
                  isBad={offset + index === badIndex}
                />
              ))}
            </ol>
            <Pager summary={`Records ${count(offset)} to ${count(end - 1)}, of ${count(total)} in all`} links={links} />
          </section>
        ) : (
          <Empty title="No records here">
            {from > 0 ? <a href={link(0)}>Go to the first</a> : <p>A tenant's log starts with its first run.</p>}
          </Empty>
        )}
      </>
    );
  }
  return (
    <Loaded resource={audit} what="the audit trail">
      {show}
    </Loaded>
  );
}
