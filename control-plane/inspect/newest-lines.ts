import type { Logs } from "./views";

const MAX_LINE_LENGTH = 8_000;
const MAX_TOTAL_LENGTH = 1_000_000;

/** The last `limit` lines, or fewer if they are long. It holds no more than that, however many come. */
export async function newestLines(
  all: AsyncIterable<Logs["lines"][number]>,
  limit: number,
): Promise<Pick<Logs, "lines" | "truncated">> {
  const lines: Logs["lines"] = [];
  let [length, truncated] = [0, false];
  for await (const line of all) {
    const text = line.text.length > MAX_LINE_LENGTH ? `${line.text.slice(0, MAX_LINE_LENGTH)}…` : line.text;
    lines.push({ ...line, text });
    length += text.length;
    while (lines.length > limit || length > MAX_TOTAL_LENGTH) {
      length -= lines.shift()?.text.length ?? 0;
      truncated = true;
    }
  }
  return { lines, truncated };
}
