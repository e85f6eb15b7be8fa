/** How Linode's API checks, filters and pages, whatever the resource. */
import { z } from "zod";
import { pageOf, parseJson, ApiError, type Call, type Reply } from "../api";

export function invalid(field: string, reason: string): ApiError {
  return new ApiError(400, reason, { body: { errors: [{ field, reason }] } });
}

export function parse<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const errors = result.error.issues.map(({ path, message }) => ({ field: path.join("."), reason: message }));
  throw new ApiError(400, "Bad request", { body: { errors } });
}

export function sized(min: number, max: number): z.ZodString {
  const message = `Length must be ${min}-${max} characters`;
  return z.string().min(min, message).max(max, message);
}

export function label(max: number): z.ZodString {
  return sized(3, max)
    .regex(
      /^[a-z]([\w.-]*[a-z0-9])?$/i,
      "Label must start with a letter, end with a letter or digit, and hold only those, -, _ and .",
    )
    .refine((text) => !/--|__|\.\./.test(text), "Label cannot have two -, _ or . in a row");
}

export const tags = z.array(sized(3, 50));

export function requireUniqueLabel(wanted: string | undefined, others: { label: string }[], kind: string): void {
  if (others.some((other) => other.label === wanted)) throw invalid("label", `Label must be unique among your ${kind}`);
}

export const timestamp = (): string => new Date().toISOString().slice(0, 19);

const paging = z.object({
  page: z.coerce.number().int().min(1).default(1),
  page_size: z.coerce.number().int().min(25, "Must be 25-500").max(500, "Must be 25-500").default(100),
});

const FILTERABLE = ["id", "label", "tags", "region", "image", "type", "action", "entity.id", "entity.type"];
const filterSchema = z.record(z.string(), z.unknown());

type Test = (item: object) => boolean;

function compile(filter: unknown): Test {
  const tests = Object.entries(parse(filterSchema, filter)).map(([key, wanted]): Test => {
    if (key === "+order_by" || key === "+order") return () => true;
    if (key === "+and" || key === "+or") {
      const parts = parse(z.array(z.unknown()), wanted).map(compile);
      return (item) => parts[key === "+and" ? "every" : "some"]((test) => test(item));
    }
    if (!FILTERABLE.includes(key)) throw invalid("X-Filter", `Cannot filter on ${key}`);
    const accepts = comparison(wanted);
    const valueIn = (item: object): unknown =>
      key.split(".").reduce<object>((outer, part) => Reflect.get(outer, part), item);
    return (item) => [valueIn(item)].flat().some((value) => accepts(String(value).toLowerCase()));
  });
  return (item) => tests.every((test) => test(item));
}

function comparison(wanted: unknown): (value: string) => boolean {
  const [operator, operand] = wanted instanceof Object ? (Object.entries(wanted)[0] ?? []) : ["+eq", wanted];
  const text = String(operand).toLowerCase();
  if (operator === "+eq") return (value) => value === text;
  if (operator === "+neq") return (value) => value !== text;
  if (operator === "+contains") return (value) => value.includes(text);
  throw invalid("X-Filter", `Unknown operator ${operator}`);
}

export function list(call: Call, all: object[]): Reply {
  const { page, page_size } = parse(paging, Object.fromEntries(call.query));
  const matching = all.filter(compile(parseJson(String(call.headers["x-filter"] ?? "{}"))));
  const { items, pages } = pageOf(matching, page, page_size);
  return { body: { data: items, page, pages, results: matching.length } };
}
