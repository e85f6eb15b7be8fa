import { isIPv4, isIPv6, SocketAddress } from "node:net";
import { domainToASCII } from "node:url";
import { z } from "zod";
import { isMapping, type Mapping, plainCopy, refuse } from "../core/data";
import { cleanText } from "../core/text";
import type { FileReader } from "./key";
import { readMoment } from "./moment";
import { MAX_PORT } from "./ports";
import { nearest } from "./reader";
import { isReference } from "./secret-references";
import { MAX_LABEL_LENGTH } from "./slug";
import { type Dialect, parseYaml } from "./yaml";

// No message here repeats the value: the user may have pasted a secret under the wrong key.

/** Text, byte for byte. A number or a boolean is taken as the text that it prints as. */
export const exactText = z.unknown().transform((value): string => {
  if (typeof value === "number" && !(Math.abs(value) <= Number.MAX_SAFE_INTEGER)) {
    refuse("is a number too large to keep its digits. Put it in quotes.");
  }
  if (isReference(value)) {
    refuse(
      "is not a secret, so it takes no fromEnv or fromFile. Write the value, or move a variable to app.secretEnv.",
    );
  }
  if (!["string", "number", "boolean", "bigint"].includes(typeof value)) {
    refuse("must be text. Put it in quotes if it starts with a bracket or holds a colon.");
  }
  const text = String(value);
  if (text.includes("\0")) refuse("holds a NUL character, which no program can be given. Remove it.");
  if (/\p{Cs}/u.test(text)) refuse("holds half of a Unicode character. Type it again.");
  return text;
});

export const text = exactText.transform((value) => cleanText(value).trim());

/** Text in which case means nothing, nor do the full-width letters of East Asian keyboards. */
export const word = text.transform((value) => value.normalize("NFKC").toLowerCase());

export const password = exactText
  .refine((value) => value !== "", "is empty. Give a password, or remove the key.")
  .refine((value) => !/[\r\n]/.test(value), "holds a line break, which a login cannot take. Write it on one line.");

/** The pattern also goes into the JSON Schema, where it can have no flag but `u`. */
export function matching(base: z.ZodType<string>, pattern: RegExp, rule: string): z.ZodType<string> {
  return base.refine((value) => pattern.test(value), `must be ${rule}.`).meta({ pattern: pattern.source });
}

export function oneOf<const T extends string>(choices: readonly T[]): z.ZodType<T> {
  const error = ({ input }: { input?: unknown }): string => {
    const near = nearest(String(input), choices);
    return `must be one of: ${choices.join(", ")}.${near ? ` Did you mean "${near}"?` : ""}`;
  };
  return word.transform((value) => value.replaceAll("_", "-")).pipe(z.enum(choices, { error }));
}

export function wholeNumber(min: number, max: number): z.ZodType<number> {
  const error = `must be a whole number from ${min} to ${max}.`;
  return z.preprocess(
    (value) => (typeof value === "string" && /^\+?\d+(\.0+)?$/.test(value.trim()) ? Number(value) : value),
    z.int({ error }).min(min, { error }).max(max, { error }),
  );
}

export const port = wholeNumber(1, MAX_PORT);

export const boolean = word.pipe(
  z.stringbool({
    truthy: ["true", "yes", "on", "1"],
    falsy: ["false", "no", "off", "0"],
    error: "must be true or false.",
  }),
);

export const moment = z
  .preprocess((value) => (value instanceof Date ? (value.toJSON() ?? "") : value), word)
  .transform(readMoment);

/** Doubled hyphens are out: certificate authorities and Linode both refuse some names that have them. */
export const dnsLabel = matching(
  word,
  new RegExp(`^(?=.{1,${MAX_LABEL_LENGTH}}$)[a-z0-9]+(-[a-z0-9]+)*$`),
  `a DNS label: up to ${MAX_LABEL_LENGTH} letters and digits with single hyphens between them, such as acme-2`,
);

export const MAX_NAME_LENGTH = 253;

/** A host's name as DNS holds it, or undefined if `value` is not one. */
export function hostName(value: string): string | undefined {
  const isInternational = /[^ -~]/.test(value) && /^[\p{L}\p{M}\p{N}.-]+$/u.test(value);
  const name = (isInternational ? domainToASCII(value) : value.toLowerCase()).replace(/\.$/, "");
  const isSound = name.split(".").every((label) => /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(label));
  return isSound && name.length <= MAX_NAME_LENGTH && !/(^|\.)\d+$/.test(name) ? name : undefined;
}

export const host = text.transform((value) => {
  const bare = value.replace(/^\[(.*)\]$/, "$1");
  if (isIPv4(bare)) return bare;
  // An IPv6 address has many spellings, and two servers at one address must be seen as such.
  if (isIPv6(bare) && !bare.includes("%")) return new SocketAddress({ address: bare, family: "ipv6" }).address;
  return (
    hostName(value) ?? refuse("must be an IP address or a host name alone. The user and port have their own keys.")
  );
});

export const domain = text.transform((value) => {
  const name = hostName(value);
  return name?.includes(".") ? name : refuse("must be a domain such as ctfhive.us, with no scheme, port, path or *.");
});

export const email = text.transform((value) => {
  const [, mailbox, host = ""] = /^(?=[^@]{1,64}@)([a-z0-9_][\w+-]*(?:\.[\w+-]+)*)@(.+)$/i.exec(value) ?? [];
  const name = hostName(host);
  return name?.includes(".") ? `${mailbox}@${name}` : refuse("must be a plain e-mail address, such as ops@ctfhive.us.");
});

/** A container image's name as Docker takes it. */
export const IMAGE_NAME =
  /^(?=.{1,512}$)([A-Za-z0-9][A-Za-z0-9.-]*(:\d+)?\/)?[a-z0-9][a-z0-9._-]*(\/[a-z0-9][a-z0-9._-]*)*(:\w[\w.-]{0,127})?(@sha256:[a-f0-9]{64})?$/;

/** Whether a `document` was given as the path of its file. */
export const isDocumentPath = (value: unknown): value is string =>
  typeof value === "string" && !/\n|^\{|: /.test(value.trim());

/** Another program's YAML file, given as its path, its text or a mapping. Its keys are kept as they are. */
export function document(files: FileReader, dialect: Dialect): z.ZodType<Mapping> {
  const asMapping = (data: unknown): Mapping =>
    isMapping(data) ? (plainCopy(data) as Mapping) : refuse("must be a YAML mapping, or the path of a file with one.");
  const parse = (content: string): Mapping => asMapping(parseYaml(content, "", dialect));
  return z.unknown().transform((value) => {
    if (typeof value !== "string") return asMapping(value);
    return isDocumentPath(value) ? files.readFile(value.trim(), parse) : parse(cleanText(value));
  });
}
