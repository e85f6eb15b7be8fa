import { type Document, isAlias, isMap, isNode, isScalar, isSeq } from "yaml";
import { LineCounter, type Node, parseAllDocuments, type Scalar, visit, type YAMLMap } from "yaml";
import { camelCase, MAX_DEPTH, repeats } from "../core/data";
import { InputError } from "../core/errors";
import { MAX_FILE_BYTES } from "../core/text";
import { explainSyntax, QUOTE_IT, TOO_DEEP } from "./syntax";

/** Whose file it is. A compose file and an overlay must come to mean what Compose and cloud-init would take them to. */
export type Dialect = "spec" | "compose" | "overlay";

const MAX_ALIASES = 1000;
const MAX_EXPANDED_SIZE = 2 * MAX_FILE_BYTES;

type Fail = (node: Node, message: string) => never;

/** Reads one YAML or JSON document. `source` names it in errors, which give a place and never the text there. */
export function parseYaml(text: string, source: string, dialect: Dialect): unknown {
  const lineCounter = new LineCounter();
  const place = (offset: number): string => {
    const { line, col } = lineCounter.linePos(offset);
    return `line ${line}, column ${col}`;
  };
  const fail: Fail = (node, message) => {
    throw InputError.at(source, `${place(node.range?.[0] ?? 0)}: ${message}`);
  };

  const plain = withPlainSpaces(text);
  const documents = documentsOf(plain, lineCounter);
  const errors = documents.flatMap(({ errors, warnings }) => [...errors, ...warnings]);
  // A comment above JSON on one line happens to be valid YAML.
  if (errors.length > 0 || /^\/[/*]/.test(plain)) {
    const found = explainSyntax(plain, errors, lineCounter);
    throw new InputError(found.map(({ offset, advice }) => ({ path: source, message: `${place(offset)}: ${advice}` })));
  }

  const [document, second] = documents.filter(({ contents }) => contents && !isBlank(contents));
  if (!document) throw InputError.at(source, "is empty. Check that it is the file you meant, and that it was saved.");
  if (second?.contents) fail(second.contents, "a second document starts here. Give each one a file of its own.");
  new Inspection(fail).measure(document.contents, dialect, []);
  try {
    return document.toJS({ maxAliasCount: -1 });
  } catch {
    throw InputError.at(source, 'a "<<" key merges something that is not a mapping. Point it at a mapping.');
  }
}

function documentsOf(text: string, lineCounter?: LineCounter): Document.Parsed[] {
  // The parser's own check for duplicate keys takes quadratic time, and its pretty errors quote the line.
  const options = { merge: true, uniqueKeys: false, prettyErrors: false, resolveKnownTags: false };
  return parseAllDocuments(text, { ...options, schema: "core", lineCounter });
}

function isBlank(node: Node): boolean {
  return isScalar(node) && node.value === null && node.source === "";
}

/** Text copied from a web page has non-breaking spaces in its layout. Those inside a value are left alone. */
function withPlainSpaces(text: string): string {
  if (/^\s*\{\s*"/.test(text)) {
    return text.replace(/"[^"\\\n]*(?:\\.[^"\\\n]*)*"?|[\t\u00a0]/g, (match) => (match.startsWith('"') ? match : " "));
  }
  if (!text.includes("\u00a0")) return text;
  const literal = new Uint8Array(text.length);
  for (const document of documentsOf(text)) {
    visit(document, {
      Scalar(_, { type, range }) {
        if (type !== "PLAIN" && range) literal.fill(1, range[0], range[1]);
      },
    });
  }
  const layout = /^[ \u00a0-]*(?:[\w."'<:-]+[ \u00a0]*(?::[ \u00a0]+)?)?|(?<=["'\]}])[ \u00a0]+(?=#|$)/gm;
  return text.replace(layout, (match, start: number) => {
    const isValue = /[^:\s-]\u00a0[^:]*$/.test(match);
    const end = isValue ? match.search(/[^ \u00a0-]/) : match.length;
    return match.replace(/\u00a0/g, (space, at: number) => (at >= end || literal[start + at] ? space : " "));
  });
}

/** One pass over a document, before its aliases are expanded: it checks the keys and sizes, and settles the scalars. */
class Inspection {
  private readonly anchorSizes = new Map<string, number>();
  private aliases = 0;

  constructor(private readonly fail: Fail) {}

  /** Roughly how many characters `node` comes to with its aliases expanded. `keys` lead to it; an item's is "". */
  measure(node: unknown, dialect: Dialect, keys: readonly string[]): number {
    if (!isNode(node)) return 1;
    if (keys.length > MAX_DEPTH) this.fail(node, TOO_DEEP);
    if (node.anchor) this.anchorSizes.delete(node.anchor);
    let size = 1;
    if (isAlias(node)) {
      if (++this.aliases > MAX_ALIASES) this.fail(node, `there are more than ${MAX_ALIASES} aliases. Use fewer.`);
      size =
        this.anchorSizes.get(node.source) ?? this.fail(node, `"*" names no anchor that ends above it. ${QUOTE_IT}`);
    } else if (isScalar(node)) {
      if (node.anchor && isBlank(node)) this.fail(node, `"&" starts an anchor, which has no value. ${QUOTE_IT}`);
      size += node.source?.length ?? 0;
      node.value = valueOf(node, dialect, keys.at(-1));
    } else if (isSeq(node)) {
      for (const item of node.items) size += this.measure(item, dialect, [...keys, ""]);
    } else if (isMap(node)) {
      size += this.measureMap(node, dialect, keys);
    }
    if (size > MAX_EXPANDED_SIZE) this.fail(node, "its aliases expand to more than 2 MB. Use fewer.");
    if (node.anchor) this.anchorSizes.set(node.anchor, size);
    return size;
  }

  private measureMap(map: YAMLMap, dialect: Dialect, keys: readonly string[]): number {
    const pairs = map.items.map(({ key, value }) => {
      if (!isScalar(key)) this.fail(isNode(key) ? key : map, `a key must be plain text. ${QUOTE_IT}`);
      if (value === null) this.fail(key, `this key has no colon, or a comma has cut a value in two. ${QUOTE_IT}`);
      const isMerge = typeof key.value === "symbol";
      if (!isMerge) key.value = key.source;
      return { key, value, name: key.source ?? "", isMerge };
    });
    for (const [{ key }] of repeats(pairs, ({ name, isMerge }) => (isMerge ? undefined : name))) {
      this.fail(key, "this is a duplicate of a key above it. Keep one of the two.");
    }
    return pairs.reduce((size, { name, value }) => {
      const path = [...keys, name];
      return size + name.length + this.measure(value, dialect === "spec" ? dialectAt(path) : dialect, path);
    }, 0);
  }
}

function dialectAt(keys: readonly string[]): Dialect {
  const tail = keys.slice(-2).map(camelCase).join(".");
  if (tail === "app.compose") return "compose";
  return tail === "cloudInit.overlay" ? "overlay" : "spec";
}

/** A scalar that would not print as it was written (`007`, `1.10`, `1e3`) stays text, so that nothing is lost. */
function valueOf({ value, source = "", type, tag }: Scalar, dialect: Dialect, key: string | undefined): unknown {
  if (type !== "PLAIN" || tag || value === null) return value;
  if (dialect === "compose" && key === "mode" && /^0o?[0-7]+$/.test(source))
    return parseInt(source.replace("o", ""), 8);
  if (dialect === "overlay" && key && /^(yes|no|on|off)$/i.test(source)) return /^(yes|on)$/i.test(source);
  if (dialect !== "spec" && typeof value === "boolean") return value;
  const isExact = typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER;
  return isExact && String(value) === source ? value : source;
}
