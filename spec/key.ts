/** What spec/schema.ts can say about a key, and the TypeScript types that follow from a table of keys. */
import type { z } from "zod";

/** Where a secret is kept, in the place of its value. */
export type SecretReference = { fromEnv: string } | { fromFile: string };

export interface FileReader {
  /** Hands the text of the file that a key names to `parse`. */
  readFile<T>(path: string, parse: (text: string) => T): T;
}

export interface Key {
  /** Checks the value and tidies it. Its `.default()` is the key's. A key that may name a file gives a function. */
  schema?: z.ZodType | ((files: FileReader) => z.ZodType);
  /** In place of `schema`, for a mapping with these keys. The function that reads its parent must read it. */
  keys?: Keys;
  /** The same for a list of such mappings. */
  items?: Keys;
  /** In place of `schema`, for any other value that code of its own reads: the type of the result. */
  output?: z.ZodType;
  /** The type that users write, where it is not that of the result. */
  input?: z.ZodType;
  /** Makes the key required. The text is the advice in the error. */
  required?: string;
  /** The parser works out a default, so every parsed spec has the key. */
  filled?: true;
  /** The text, or each value of the mapping, is masked wherever it is shown, and may be a `SecretReference` or a Pulumi Output. */
  secret?: true;
  /** The text, or each value of the mapping, may be a Pulumi Output too. It must decide nothing about which resources there are. */
  mayBeOutput?: true;
  /** A mapping whose keys are the user's own. A secret that is repeated in it is masked too. */
  freeForm?: true;
  /** Without it, the control plane refuses the key in a request. */
  http?: true | HttpRule;
  /** Gives the key a field in the page's form for a new tenant. */
  form?: FormField;
}

export type Keys = Record<string, Key>;

export interface HttpRule {
  /** For the OpenAPI document. */
  note?: string;
  /** Allows only the default, the service's own value, the tenant's present one and `also`. It completes "must be". */
  mustBe?: string;
  also?: readonly string[];
}

export interface FormField {
  group: "Tenant" | "Server" | "App" | "Lifetime";
  label: string;
  hint?: string;
  placeholder?: string;
  /** A number and a checkbox follow from the schema. */
  kind?: "lines" | "date" | "number" | "checkbox";
}

/** A key's value in a parsed spec. */
export type Parsed<K> = K extends { keys: infer Inner }
  ? SpecOf<Inner>
  : K extends { items: infer Inner }
    ? SpecOf<Inner>[]
    : K extends { output: z.ZodType<infer T> } | { schema: z.ZodType<infer T> | ((files: never) => z.ZodType<infer T>) }
      ? T
      : never;

type Written<K, Late> = K extends { keys: infer Inner }
  ? InputOf<Inner, Late>
  : K extends { items: infer Inner }
    ? InputOf<Inner, Late>[]
    : OrLate<K extends { input: z.ZodType<infer T> } ? T : Parsed<K>, OtherForms<K, Late>>;

type OtherForms<K, Late> = K extends { secret: true }
  ? SecretReference | Late
  : K extends { mayBeOutput: true }
    ? Late
    : never;
type OrLate<T, Late> = T extends Record<string, infer Value> ? Record<string, Value | Late> : T | Late;
type IsRequired = { required: string };
type IsAlwaysSet = IsRequired | { filled: true } | { schema: z.ZodDefault };
type Flat<T> = { [Name in keyof T]: T[Name] };

// These two map over the table's own properties, which is what lets an editor show each key's comment.

/** A mapping as users write it. A secret, and a key with `mayBeOutput`, may also be given as `Late`. */
export type InputOf<Table, Late = never> = Flat<
  { [Name in keyof Table as Table[Name] extends IsRequired ? Name : never]: Written<Table[Name], Late> } & {
    [Name in keyof Table as Table[Name] extends IsRequired ? never : Name]?: Written<Table[Name], Late>;
  }
>;

/** A mapping once it is parsed. */
export type SpecOf<Table> = Flat<
  { [Name in keyof Table as Table[Name] extends IsAlwaysSet ? Name : never]: Parsed<Table[Name]> } & {
    [Name in keyof Table as Table[Name] extends IsAlwaysSet ? never : Name]?: Parsed<Table[Name]>;
  }
>;
