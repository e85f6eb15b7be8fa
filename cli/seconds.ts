import { InputError } from "../core/errors";

const UNITS = { d: 86_400, h: 3_600, m: 60, s: 1 };
const LONGEST = 7 * UNITS.d;

/** Reads `90s`, `10m` or `1h30m`. Any other text gives 0. */
export function secondsIn(text: string): number {
  const [, ...amounts] = /^(?:(\d+)d)?(?:(\d+)h)?(?:(\d+)m)?(?:(\d+)s)?$/i.exec(text.trim()) ?? [];
  return Object.values(UNITS).reduce((sum, unit, index) => sum + unit * Number(amounts[index] ?? 0), 0);
}

export function parseSeconds(text: string, flag: string, longest = LONGEST): number {
  const seconds = secondsIn(text);
  if (seconds >= 1 && seconds <= longest) return seconds;
  throw InputError.at(
    flag,
    `${JSON.stringify(text)} is not a time from 1s to ${formatSeconds(longest)}. Write it as 90s, 10m or 1h30m.`,
  );
}

/** The parser of a flag that takes a time. */
export const secondsOf = (flag: string, longest?: number) => (text: string) => parseSeconds(text, flag, longest);

export function formatSeconds(seconds: number): string {
  let rest = seconds;
  const parts = Object.entries(UNITS).map(([letter, unit]) => {
    const amount = Math.floor(rest / unit);
    rest %= unit;
    return amount > 0 ? `${amount}${letter}` : "";
  });
  return parts.join("");
}
