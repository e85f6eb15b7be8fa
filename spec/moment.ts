/** Reads a date or a time as people write it, where that has one meaning. */
import { refuse } from "../core/data";

/** An earlier year is a typing mistake, and the embedded database cannot read all of them back. */
export const FIRST_YEAR = 1970;

const MONTHS = "january february march april may june july august september october november december".split(" ");
const WEEKDAYS = "sunday monday tuesday wednesday thursday friday saturday".split(" ");

const WEEKDAY = /^(?:sun|mon|tue|wed|thu|fri|sat)[a-z]*\.?,? /;
const DATES = [
  /^(?<year>\d{4})([-/.])(?<month>\d\d?)\2(?<day>\d\d?)/,
  /^(?<year>\d{4})(?<month>\d\d)(?<day>\d\d)/,
  /^(?<year>\d{4})[-/ ](?<month>[a-z]+)\.?[-/ ](?<day>\d\d?)/,
  /^(?<day>\d\d?)(?:st|nd|rd|th|\.)?(?: of)?[-/ ]?(?<month>[a-z]+)\.?,?[-/ ]?(?<year>\d{4})/,
  /^(?<month>[a-z]+)\.?[-/ ](?<day>\d\d?)(?:st|nd|rd|th)?(?:, ?|[-/ ])(?<year>\d{4})/,
  /^(?<first>\d\d?)([-/.])(?<second>\d\d?)\2(?<year>\d{4})/,
];
const TIME =
  /^(?:t|,? (?:at )?)(?<hour>\d\d?)(?::(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,](?<fraction>\d+))?)?|(?= ?[ap]))(?: ?(?<half>[ap])\.?m\.?)?/;
const ZONE = /^ ?(?:z|utc|gmt)? ?(?:(?<sign>[+-])(?<hours>\d\d?)(?::?(?<minutes>\d\d))?)?$/;

type Parts = Partial<Record<string, string>>;

const padded = (number: string | number = 0): string => `${number}`.padStart(2, "0");

function unreadable(): never {
  refuse("must be a date or time that exists, such as 2030-06-30 or 2030-06-30T18:00:00Z.");
}

/** From 1, or 0 if `word` is none of them. Three letters are enough. */
function placeIn(names: readonly string[], word: string): number {
  return word.length < 3 ? 0 : names.findIndex((name) => name.startsWith(word)) + 1;
}

/** As `YYYY-MM-DD`. */
function dayOf({ year, month = "", day, first, second }: Parts): string {
  const iso = (...numbers: (string | number | undefined)[]): string => [year, ...numbers.map(padded)].join("-");
  if (first === undefined) return iso(/^\d/.test(month) ? month : placeIn(MONTHS, month), day);
  const [one, other] = [Number(first), Number(second)];
  if (one !== other && [one, other].every((number) => number >= 1 && number <= 12)) {
    refuse(
      `is ambiguous, as the day or the month may come first. Write ${iso(other, one)} or ${iso(one, other)}, ` +
        "with the year first and then the month.",
    );
  }
  return one > 12 ? iso(other, one) : iso(one, other);
}

/** As `HH:MM:SS.sss+HH:MM`, from what follows the date. */
function timeOf(text: string): string {
  const time = TIME.exec(text);
  const { hour = "0", minute, second, fraction = "0", half } = (time?.groups ?? {}) as Parts;
  const zone = ZONE.exec(text.slice(time?.[0].length)) ?? unreadable();
  const { sign, hours, minutes } = zone.groups as Parts;
  if ((sign && !time) || (half && (Number(hour) < 1 || Number(hour) > 12))) unreadable();
  const hourOfDay = half ? (Number(hour) % 12) + (half === "p" ? 12 : 0) : hour;
  return `${[hourOfDay, minute, second].map(padded).join(":")}.${fraction}${sign ?? "+"}${padded(hours)}:${padded(minutes)}`;
}

/**
 * As `toISOString` writes it. Without an offset it is in UTC, so that it means the same on every machine.
 * @param written In lower case.
 */
export function readMoment(written: string): string {
  const spaced = written.replace(/\s+/g, " ");
  const weekday = WEEKDAY.exec(spaced)?.[0] ?? "";
  const text = spaced.slice(weekday.length);
  const date = DATES.map((pattern) => pattern.exec(text)).find((match) => match !== null) ?? unreadable();
  const day = dayOf(date.groups as Parts);
  const moment: string | null = new Date(`${day}T${timeOf(text.slice(date[0].length))}`).toJSON();
  const start = new Date(`${day}T00:00Z`);
  // Date alone would take 30 February for a day in March.
  if (!/^\d{4}-/.test(moment ?? "") || !start.toJSON().startsWith(day)) unreadable();
  if (weekday && placeIn(WEEKDAYS, weekday.replace(/\W/g, "")) !== start.getUTCDay() + 1) {
    refuse(`names the wrong day of the week for ${day}. Correct the one or the other.`);
  }
  return moment;
}
