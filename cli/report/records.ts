import type { AuditRecord } from "../../audit/log";
import { type Line, clip, count, dim, duration, green, indented, oneLine, red, yellow } from "../output/text";

// Fixed widths, since the log is printed as it is read.
const cells = (seq: string, time: string, kind: string, result: string): string[] => [
  `${seq.padStart(5)}  ${time.padEnd(19)}  `,
  `${kind.padEnd(9)} `,
  `${result.padEnd(11)} `,
];

export const RECORD_HEADING: Line = dim(`${cells("SEQ", "TIME (UTC)", "KIND", "RESULT").join("")}WHAT`);

const CHAIN_FIELDS = ["v", "seq", "ts", "tenant", "run", "actor", "dry_run", "kind", "prev_sig", "sig"];

/** A damaged log can hold anything in any field. */
function shown(value: unknown): string {
  return oneLine(typeof value === "string" ? value : (JSON.stringify(value) ?? ""));
}

/** One line for a record, cut to `width`, and below a command that failed, its output. */
export function recordRows(record: AuditRecord, width: number): Line[] {
  const result = resultOf(record);
  const time = shown(record.ts).slice(0, 19).replace("T", " ");
  const [when = "", kind = "", outcome = ""] = cells(shown(record.seq), time, shown(record.kind), result);
  const failed = /^(exit|failed|FAILED|ROLLED_BACK)/.test(result);
  const style = failed ? red : result === "changed" ? yellow : green;
  const row = [dim(when), kind, style(outcome), summaryOf(record)];
  const output = failed && typeof record.output === "string" ? record.output : "";
  return failed ? [row, ...(output.trim() ? indented(output, dim("       │ ")) : [])] : [clip(row, width)];
}

function resultOf(record: AuditRecord): string {
  if (record.kind !== "command") return shown(record.status ?? record.event);
  if (record.exit_code !== 0) return `exit ${shown(record.exit_code)}`;
  return record.changed ? "changed" : "ok";
}

function summaryOf(record: AuditRecord): string {
  const place = [record.server, record.phase, record.step].map(shown).filter(Boolean).join("/");
  const took = typeof record.duration_ms === "number" ? ` (${duration(record.duration_ms)})` : "";
  const error = record.error ? `: ${shown(record.error)}` : "";
  switch (record.kind) {
    case "command":
      return `${place}${took}: ${shown(record.command)}`;
    case "intent":
      return `${place}: ${Array.isArray(record.steps) ? count(record.steps.length, "step") : ""} to run`;
    case "phase":
      return `${place}${took}${error}`;
    default: {
      const own = Object.entries(record)
        .filter(([name]) => !CHAIN_FIELDS.includes(name) && name !== "status" && name !== "event")
        .map(([name, value]) => [shown(name), shown(value)])
        .filter(([, value]) => value !== "" && value !== "[]");
      const by = `${record.dry_run ? "dry run " : ""}by ${shown(record.actor)}`;
      return [by, ...own.map((field) => field.join("="))].join(" ");
    }
  }
}
