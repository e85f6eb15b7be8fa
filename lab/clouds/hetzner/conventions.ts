/** How Hetzner's API checks, filters and pages, whatever the resource. */
import { z } from "zod";
import { pageOf, ApiError, type Call, type Reply } from "../api";

export function refusal(status: number, code: string, message: string, details: unknown = null): ApiError {
  return new ApiError(status, message, { body: { error: { code, message, details } } });
}

export function invalid(name: string, message: string): ApiError {
  return refusal(422, "invalid_input", `invalid input in field '${name}': ${message}`, {
    fields: [{ name, messages: [message] }],
  });
}

export function parse<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw invalid(issue?.path.join(".") ?? "", issue?.message ?? "");
}

const WORD = "[a-z0-9](?:[\\w.-]{0,61}[a-z0-9])?";

export const labels = z.record(
  z.string().regex(new RegExp(`^(?:[a-z0-9.-]{1,253}/)?${WORD}$`, "i")),
  z.string().regex(new RegExp(`^(?:${WORD})?$`, "i"), "not a valid label value"),
);

export interface Entity {
  id: number;
  /** A snapshot has none. */
  name: string | null;
  labels?: Record<string, string>;
}

/** Hetzner takes an id or a name wherever one resource refers to another. */
export const reference = z.union([z.int(), z.string()]);

export function lookUp<T extends Entity>(all: Iterable<T>, wanted: number | string): T | undefined {
  return [...all].find(({ id, name }) => name === wanted || id === Number(wanted));
}

export function requireUniqueName(wanted: string | undefined, others: Iterable<Entity>): void {
  if ([...others].some(({ name }) => name === wanted)) {
    throw refusal(409, "uniqueness_error", "name is already used", { fields: [{ name: "name" }] });
  }
}

/** Applies a PUT, which can change a resource's name and labels. */
export function edit<T extends Entity>(entity: T, all: Iterable<Entity>, name: z.ZodString, body: unknown): T {
  const changes = parse(z.object({ name, labels }).partial(), body);
  if (changes.name !== entity.name) requireUniqueName(changes.name, all);
  return Object.assign(entity, changes);
}

function selector(term: string): (given: Record<string, string>) => boolean {
  const [, not, key, operator, operand = ""] =
    /^(!?)([\w./-]+)(?:\s*(==?|!=|\sin\s|\snotin\s)\s*\(?([\w.,\s-]*)\)?)?$/.exec(term.trim()) ?? [];
  if (key === undefined) throw invalid("label_selector", "not a valid label selector");
  if (operator === undefined) return (given) => Object.hasOwn(given, key) !== Boolean(not);
  const values = operand.split(",").map((value) => value.trim());
  const negated = ["!=", "notin"].includes(operator.trim());
  return (given) => values.some((value) => value === given[key]) !== negated;
}

const paging = z.object({
  page: z.coerce.number().int().min(1).default(1),
  per_page: z.coerce.number().int().min(1).default(25),
});

export function list({ query }: Call, key: string, all: Iterable<Entity>): Reply {
  const { page, per_page } = parse(paging, Object.fromEntries(query));
  const size = Math.min(per_page, 50);
  const selectors = (query.get("label_selector") ?? "")
    .split(/,(?![^(]*\))/)
    .filter(Boolean)
    .map(selector);
  const exact = ["name", "fingerprint", "architecture", "type"].filter((field) => query.get(field));
  const matching = [...all].filter(
    (item) =>
      exact.every((field) => Reflect.get(item, field) === query.get(field)) &&
      selectors.every((selects) => selects(item.labels ?? {})),
  );
  const { items, pages } = pageOf(matching, page, size);
  const pagination = {
    page,
    per_page: size,
    previous_page: page > 1 ? page - 1 : null,
    next_page: page < pages ? page + 1 : null,
    last_page: pages,
    total_entries: matching.length,
  };
  return { body: { [key]: items, meta: { pagination } } };
}
