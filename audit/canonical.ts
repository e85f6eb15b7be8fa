/** A parsed JSON value in the form of RFC 8785, whose numbers, escapes and key order are ECMAScript's own. */
export function canonicalJson(value: unknown): string {
  if (typeof value === "number" && !Number.isFinite(value)) throw new RangeError(`JSON has no ${value}`);
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  const members = Object.keys(value)
    .sort()
    .map((name) => `${JSON.stringify(name)}:${canonicalJson((value as Record<string, unknown>)[name])}`);
  return `{${members.join(",")}}`;
}

/** Any value as plain JSON data. A lone surrogate, which RFC 8785 forbids, becomes U+FFFD. */
export function toJsonData(value: unknown): unknown {
  const text = JSON.stringify(value) as string | undefined;
  if (text === undefined) return undefined;
  // JSON.stringify escapes a surrogate only when it stands alone.
  return JSON.parse(
    text.replace(/\\(?:\\|ud[89a-f][0-9a-f]{2})/g, (escape) => (escape === "\\\\" ? escape : "\ufffd")),
  );
}

/** The braces and colons of a JSON text, whole or not, that lie outside its strings. */
function* punctuationOf(json: string): Generator<{ mark: string; at: number }> {
  let inString = false;
  for (let at = 0; at < json.length; at++) {
    const mark = json.charAt(at);
    if (mark === "\\") at++;
    else if (mark === '"') inString = !inString;
    else if (!inString && "{}:".includes(mark)) yield { mark, at };
  }
}

/** How many members the objects in a JSON text have. Parsing hides a duplicate key; this count does not. */
export function countMembers(json: string): number {
  let members = 0;
  for (const { mark } of punctuationOf(json)) if (mark === ":") members++;
  return members;
}

/** What follows the first object in `json`, or undefined if that object never closes. */
export function afterFirstObject(json: string): string | undefined {
  let depth = 0;
  for (const { mark, at } of punctuationOf(json)) {
    if (mark === "{") depth++;
    else if (mark === "}" && --depth === 0) return json.slice(at + 1);
  }
  return undefined;
}
