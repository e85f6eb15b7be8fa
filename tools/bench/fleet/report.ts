import { CHECK_ALL, OWN_SALTS, type Result, type Row } from "./measure";

const MAX_GROWTH = 0.15;
const MAX_CHECK_SECONDS = 0.1;
/** In a smaller fleet, most of the cost is the command's start. */
const SMALLEST_JUDGED = 100;

const isFleetWide = ({ command }: Row): boolean => command === CHECK_ALL || command === OWN_SALTS;

function table(head: string[], body: string[][]): string {
  return [head, head.map(() => "---"), ...body].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

function costOf({ seconds, cpuSeconds, megabytes }: Row): string {
  return `${seconds.toFixed(2)} s, ${cpuSeconds.toFixed(2)} s of CPU, ${megabytes.toFixed(0)} MB`;
}

function growthOf(rows: readonly Row[], key: "seconds" | "cpuSeconds"): string {
  const growth = Number(rows.at(-1)?.[key]) / Number(rows[0]?.[key]) - 1;
  return `${(growth * 100).toFixed(0)}%${growth > MAX_GROWTH ? ", missed" : ""}`;
}

export function report({ rows, runs, standIns }: Result): string {
  const single = rows.filter((row) => !isFleetWide(row));
  const sizes = [...new Set(single.map(({ size }) => size))];
  const commands = single
    .filter(({ size }) => size === sizes[0])
    .map(({ backend, command }) => {
      const own = single.filter((row) => row.backend === backend && row.command === command);
      return [backend, command, ...own.map(costOf), growthOf(own, "seconds"), growthOf(own, "cpuSeconds")];
    });
  const checks = rows.filter(isFleetWide).map((row) => {
    const each = row.cpuSeconds / row.size;
    const verdict = row.size >= SMALLEST_JUDGED && each > MAX_CHECK_SECONDS ? ", missed" : "";
    return [row.backend, row.command, `${row.size}`, costOf(row), `${each.toFixed(3)} s${verdict}`];
  });
  return [
    `One tenant's commands, as medians of ${runs}. The goal is a growth of at most ${MAX_GROWTH * 100}%.`,
    table(["Backend", "Command", ...sizes.map((size) => `Among ${size}`), "Growth in time", "In CPU"], commands),
    `Every tenant, in one run with its start. The goal is under ${MAX_CHECK_SECONDS} s of CPU a tenant, from ${SMALLEST_JUDGED} on.`,
    table(["Backend", "Command", "Tenants", "In all", "CPU a tenant"], checks),
    `Stand-ins: the clouds, the servers${standIns.map((part) => `, ${part}`).join("")}.`,
  ].join("\n\n");
}
