import type { Health } from "../health/views";
import type { Job, TenantPage, TenantSummary } from "../views";

export type Status = TenantSummary["status"];
export type Tone = "good" | "busy" | "warn" | "bad" | "quiet";

/** In the order in which the fleet's filter shows them. */
export const STATUSES: Record<Status, { label: string; tone: Tone }> = {
  ACTIVE: { label: "Active", tone: "good" },
  RUNNING: { label: "Running", tone: "busy" },
  PENDING: { label: "Pending", tone: "quiet" },
  FAILED: { label: "Failed", tone: "bad" },
  SUSPENDED: { label: "Suspended", tone: "warn" },
  ROLLED_BACK: { label: "Rolled back", tone: "warn" },
  DESTROYED: { label: "Destroyed", tone: "quiet" },
};

export const HEALTH: Record<Health["state"], { label: string; tone: Tone }> = {
  up: { label: "Up", tone: "good" },
  down: { label: "Down", tone: "bad" },
  unknown: { label: "Unknown", tone: "quiet" },
};

const WORK: Record<Job["action"], string> = {
  up: "Provisioning",
  destroy: "Teardown",
  expire: "Expiry",
  rollback: "Rollback",
  "rollback-release": "The return to an earlier release",
  reboot: "Reboot",
  suspend: "Suspension",
  resume: "Resuming",
  move: "The move",
  "abandon-move": "Abandoning the move",
};
const STAGES: Record<Job["state"], string> = {
  queued: "is queued",
  running: "is under way",
  waiting: "is waiting",
  retrying: "will be tried again",
};

export const jobText = ({ action, state }: Job): string => `${WORK[action]} ${STAGES[state]}`;

export const shortId = (id: string): string => id.slice(0, 8);
export const count = (number: number): string => number.toLocaleString("en");
export const counted = (number: number, noun: string): string => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export function money(prices: TenantPage["monthlyCost"]): string {
  return prices.map(({ amount, currency }) => amount.toLocaleString("en", { style: "currency", currency })).join(" + ");
}

export function size(bytes: number): string {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 4);
  return `${(bytes / 1000 ** power).toFixed(power && 1)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.max(Math.round(ms), 0)} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}

const UNITS = [
  ["year", 365 * 86_400_000],
  ["month", 30 * 86_400_000],
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
] as const;
const relative = new Intl.RelativeTimeFormat("en");

export function fromNow(ms: number): string {
  // A unit is used from two of it on, so that 36 hours are not called 2 days.
  const [unit, size] = UNITS.find(([, size]) => Math.abs(ms) >= 2 * size) ?? UNITS[4];
  if (Math.abs(ms) < size) return ms > 1000 ? "in under a minute" : "just now";
  return relative.format(Math.round(ms / size), unit);
}

function timeFormat(options: Intl.DateTimeFormatOptions): (time: string | number) => string {
  const format = new Intl.DateTimeFormat(undefined, options);
  // An altered audit record may hold anything where its time was.
  return (time) => (Number.isNaN(new Date(time).getTime()) ? "unknown" : format.format(new Date(time)));
}

export const fullTime = timeFormat({ dateStyle: "medium", timeStyle: "long" });
export const stamp = timeFormat({ dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });
export const clockTime = timeFormat({ timeStyle: "medium", hourCycle: "h23" });
/** A day that is typed into a form is one in UTC, and has to read the same afterwards. */
export const utcDay = timeFormat({ dateStyle: "medium", timeZone: "UTC" });
export const day = timeFormat({ dateStyle: "medium" });
