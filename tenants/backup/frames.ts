/** What a server sends of data that is in use. host/backup/program/channel.py writes it. */

export const FRAME = {
  /** It has no room, and waits for a line that lets it store `length` bytes here. */
  need: "N",
  /** A payload to append to the spool. */
  store: "S",
  /** The copy is consistent and the app is thawed. Each line from now on asks for an archive, by its index. */
  ready: "Y",
  begin: "B",
  /** A payload that comes next in the archive. */
  data: "D",
  /** A range of the spool that comes next in the archive. */
  range: "R",
  /** The archive is whole, and has `length` bytes. */
  end: "E",
} as const;

export interface Frame {
  kind: string;
  length: number;
  offset: number;
  payload: Buffer;
}

/** The kind's letter, and then the length and the offset in eight bytes each. */
const HEADER = 17;
const LARGEST_PAYLOAD = 256 << 10;
const NONE = Buffer.alloc(0);
const KINDS: readonly string[] = Object.values(FRAME);

export class ProtocolError extends Error {
  constructor(what: string) {
    super(`The server sent ${what}. Check that its login scripts print nothing, and try again.`);
  }
}

/**
 * A payload comes as several frames of its kind, in the pieces in which it arrived. Joining them would copy all the data
 * once more, and collecting those copies costs Node.js more than SSH's cipher does.
 */
export async function* framesOf(source: AsyncIterable<Buffer>): AsyncGenerator<Frame, void> {
  const header = Buffer.alloc(HEADER);
  let [kind, filled, unread] = ["", 0, 0];
  for await (let chunk of source) {
    while (chunk.length > 0) {
      const piece = chunk.subarray(0, unread || HEADER - filled);
      chunk = chunk.subarray(piece.length);
      if (unread > 0) {
        unread -= piece.length;
        yield { kind, length: piece.length, offset: 0, payload: piece };
        continue;
      }
      filled = (filled + piece.copy(header, filled)) % HEADER;
      if (filled > 0) continue;
      kind = header.toString("latin1", 0, 1);
      const [length, offset] = [Number(header.readBigUInt64BE(1)), Number(header.readBigUInt64BE(9))];
      unread = kind === FRAME.store || kind === FRAME.data ? length : 0;
      if (!KINDS.includes(kind) || unread > LARGEST_PAYLOAD) throw new ProtocolError("something other than its data");
      if (unread === 0) yield { kind, length, offset, payload: NONE };
    }
  }
}
