import { createReadStream, statSync } from "node:fs";
import { join } from "node:path";

const BLOCK = 512;

/** A ustar header for a private file whose name has fewer than 100 bytes. */
function headerOf(name: string, size: number, modified: Date): Buffer {
  const header = Buffer.alloc(BLOCK);
  const octal = (value: number, offset: number, digits: number): number =>
    header.write(value.toString(8).padStart(digits, "0"), offset);
  header.write(name, 0);
  for (const [value, offset] of [
    [0o600, 100],
    [0, 108],
    [0, 116],
  ] as const)
    octal(value, offset, 7);
  octal(size, 124, 11);
  octal(Math.floor(modified.getTime() / 1000), 136, 11);
  // The checksum counts its own place as spaces. The type 0 follows it.
  header.write("        0", 148);
  header.write("ustar\x0000", 257);
  octal(
    header.reduce((sum, byte) => sum + byte),
    148,
    7,
  );
  return header;
}

/** These files of a folder as a tar archive. */
export async function* tarOf(folder: string, names: readonly string[]): AsyncIterable<Buffer> {
  for (const name of names) {
    const { size, mtime } = statSync(join(folder, name));
    yield headerOf(name, size, mtime);
    yield* createReadStream(join(folder, name));
    yield Buffer.alloc((BLOCK - (size % BLOCK)) % BLOCK);
  }
  yield Buffer.alloc(2 * BLOCK);
}
