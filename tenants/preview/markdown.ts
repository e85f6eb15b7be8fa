import { sumPrices } from "../cost";
import { code, details, fenced, sentence } from "./markdown-escaping";
import type { FilePreview, PhaseChange } from "./types";
import * as words from "./wording";

/** GitHub refuses a comment of more than 65,536 characters. Bytes are counted here, of which there are never fewer. */
export const COMMENT_LIMIT = 65_536;

/** From the most important to the least. When not everything fits, the last are left out first. */
const RANKS = ["frame", "danger", "trouble", "summary", "tenant", "reason", "resources", "edit", "new"] as const;

/** Any piece can be left out, with those that need it, and what remains is well-formed. */
interface Piece {
  rank: (typeof RANKS)[number];
  text: string;
  /** A shorter text, for when the first does not fit. */
  brief?: string;
  needs?: Piece;
}

const BRIEF_LINES = 12;
/** For the closing note, and the last line of a list of dangers that is cut. */
const RESERVED_BYTES = 400;

const block = (rank: Piece["rank"], text: string, needs?: Piece): Piece => ({ rank, text: `\n${text}\n`, needs });
const line = (rank: Piece["rank"], text: string, needs?: Piece): Piece => ({ rank, text: `${text}\n`, needs });
const subjectOf = ({ slug, file }: FilePreview): string => code(slug ?? file);

function cuttable(rank: Piece["rank"], needs: Piece, write: (maxLines?: number) => string): Piece {
  return { ...block(rank, write(), needs), brief: `\n${write(BRIEF_LINES)}\n` };
}

function alerts(previews: readonly FilePreview[]): Piece[] {
  const dangers = previews.flatMap((preview) =>
    preview.dangers.map(({ message }) => line("danger", `> - ${subjectOf(preview)}: ${sentence(message)}`)),
  );
  const troubles = previews
    .filter(({ status }) => status === "refused" || status === "failed")
    .map((preview) => line("trouble", `> - ${subjectOf(preview)} ${words.STATUS_WORDS[preview.status]}.`));
  const heading = (kind: string, items: Piece[], title: string): Piece[] =>
    items.length > 0 ? [block("frame", `> [!${kind}]\n> **${title}**\n>`), ...items] : [];
  const lost = `Data would be lost: ${dangers.length} destructive change${dangers.length === 1 ? "" : "s"}.`;
  const stuck = `${troubles.length} of ${previews.length} cannot be applied as ${troubles.length === 1 ? "it is" : "they are"}, or could not be previewed.`;
  return [...heading("CAUTION", dangers, lost), ...heading("WARNING", troubles, stuck)];
}

function summary(previews: readonly FilePreview[]): Piece[] {
  const head = block("summary", "| Tenant | Result | Changes | Monthly cost |\n| --- | --- | --- | --- |");
  const rows = previews
    .filter(({ slug }) => slug !== null)
    .map((preview) => [
      subjectOf(preview),
      words.STATUS_WORDS[preview.status],
      words.changeCounts(preview),
      words.costDifference(preview.cost),
    ])
    .map((cells) => line("summary", `| ${cells.join(" | ")} |`, head));
  const total = {
    change: sumPrices(previews.flatMap(({ cost }) => cost?.change ?? [])).filter(({ amount }) => amount !== 0),
    complete: previews.every(({ cost, status }) => cost?.complete ?? status === "unchanged"),
  };
  const cost = block(
    "frame",
    `**Monthly cost: ${words.costDifference(total)}**, at the clouds' listed prices before tax.`,
  );
  return rows.length > 0 ? [head, ...rows, cost] : [];
}

function phasePiece(phase: PhaseChange, heading: Piece): Piece {
  const isNew = phase.steps.every(({ change }) => change === "added");
  const same = phase.steps.filter(({ change }) => change === "same").map(({ step }) => code(step));
  return cuttable(isNew ? "new" : "edit", heading, (maxLines) => {
    const diffs = phase.steps
      .filter(({ change }) => change !== "same")
      .map((step) => `${code(words.stepTitle(step))} (${step.change})\n\n${fenced(step.diff, "diff", maxLines)}`);
    const rest = same.length > 0 ? [`As before: ${same.join(", ")}`] : [];
    return details(words.phaseLine(phase), [...diffs, ...rest].join("\n\n"));
  });
}

function section(preview: FilePreview): Piece[] {
  const { name, file, status, refusals, error, warnings, resources, phases, cost } = preview;
  const facts = [name === null ? "" : `In ${code(file)}.`, cost ? words.costSentence(cost) : ""].join(" ").trim();
  const heading = block("tenant", `### ${code(name ?? file)}: ${words.STATUS_WORDS[status]}${facts && `\n\n${facts}`}`);
  const reasons = [
    ...refusals.map(({ path, message }) => `refused: ${path}: ${message}`),
    ...(error ? [`error: ${error}`] : []),
    ...warnings.map((warning) => `warning: ${warning}`),
  ];
  const changes = resources.map((each) =>
    [words.resourceLine(each), ...(each.diff ? [each.diff.replace(/^[-+]/gm, "$&     ")] : [])].join("\n"),
  );
  const listing = (rank: Piece["rank"], lines: string[], language: "diff" | "text"): Piece[] =>
    lines.length > 0 ? [cuttable(rank, heading, (maxLines) => fenced(lines.join("\n"), language, maxLines))] : [];
  return [
    heading,
    ...listing("reason", reasons, "text"),
    ...listing("resources", changes, "diff"),
    ...phases.map((phase) => phasePiece(phase, heading)),
  ];
}

/** Fills the comment rank by rank. Within a rank, every piece gets its brief text before any gets its whole. */
function fit(pieces: readonly Piece[], limit: number): Map<Piece, string> {
  const kept = new Map<Piece, string>();
  let room = limit;
  const offer = (piece: Piece, text: string): void => {
    const growth = Buffer.byteLength(text) - Buffer.byteLength(kept.get(piece) ?? "");
    if (growth > room || (piece.needs && !kept.has(piece.needs))) return;
    kept.set(piece, text);
    room -= growth;
  };
  for (const rank of RANKS) {
    const ranked = pieces.filter((piece) => piece.rank === rank);
    for (const piece of ranked) offer(piece, piece.brief ?? piece.text);
    for (const piece of ranked) offer(piece, piece.text);
  }
  return kept;
}

/**
 * Previews as one comment for GitHub. When they do not fit, the diffs go first and the warnings last.
 * @param limit In bytes, from 2,000 up. @default what GitHub takes
 */
export function previewMarkdown(previews: readonly FilePreview[], limit = COMMENT_LIMIT): string {
  if (previews.length === 0) return "## hiveforge preview\n\nNo tenant changes.\n";
  const title = line("frame", "## hiveforge preview");
  const pieces = [title, ...alerts(previews), ...summary(previews), ...previews.flatMap(section)];
  const whole = pieces.map(({ text }) => text).join("");
  if (Buffer.byteLength(whole) <= limit) return whole;

  const kept = fit(pieces, limit - RESERVED_BYTES);
  const unlisted = pieces.filter((piece) => piece.rank === "danger" && !kept.has(piece));
  const lastDanger = pieces.findLast(({ rank }) => rank === "danger");
  const body = pieces.map((piece) => {
    const rest = piece === lastDanger && unlisted.length > 0 ? `> - … and ${unlisted.length} more.\n` : "";
    return (kept.get(piece) ?? "") + rest;
  });
  const cut = pieces.filter((piece) => kept.get(piece) !== piece.text).length;
  return `${body.join("")}\n_Too long to show whole: ${cut} parts are cut short or left out. \`hiveforge preview\` prints them all._\n`;
}
