import type { Readable } from "node:stream";
import { parseObject } from "../../core/data";

const MAX_LINE = 64 * 1024;

/** The JSON object on each line, until the stream ends. It throws at a line that is too long or is no object. */
export async function* objectsFrom(stream: Readable): AsyncGenerator<Record<string, unknown>, undefined> {
  let rest = "";
  for await (const chunk of stream.setEncoding("utf8")) {
    const lines = `${rest}${chunk}`.split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) {
      const value = line.length <= MAX_LINE && parseObject(line);
      if (!value) throw new Error("A line is not a JSON object of 64 KB at most.");
      yield value;
    }
    if (rest.length > MAX_LINE) throw new Error("A line is over 64 KB.");
  }
}
