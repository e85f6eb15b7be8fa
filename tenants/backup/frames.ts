/** What a server sends of data that is in use. host/backup/program/channel.py writes it. */
import { createHash } from "node:crypto";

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
  /** The archive is whole, and has `length` bytes. The SHA-256 of all frames so far follows, this one included. */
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
const DIGEST = 32;
const NONE = Buffer.alloc(0);
const KINDS: readonly string[] = Object.values(FRAME);

export class ProtocolError extends Error {
  constructor(what: string) {
    super(`The server sent ${what}. Check that its login scripts print nothing, and try again.`);
  }
}

function frameOf(header: Buffer): Frame {
  const [length, offset] = [Number(header.readBigUInt64BE(1)), Number(header.readBigUInt64BE(9))];
  return { kind: header.toString("latin1", 0, 1), length, offset, payload: NONE };
}

function bytesAfter({ kind, length }: Frame): number {
  const payload = kind === FRAME.store || kind === FRAME.data ? length : 0;
  if (!KINDS.includes(kind) || payload > LARGEST_PAYLOAD) throw new ProtocolError("something other than its data");
  return kind === FRAME.end ? DIGEST : payload;
}

/**
 * A payload comes as several frames of its kind, in the pieces in which it arrived. Joining them would copy all the data
 * once more, and collecting those copies costs Node.js more than SSH's cipher does.
 */
export async function* framesOf(source: AsyncIterable<Buffer>): AsyncGenerator<Frame, void> {
  const header = Buffer.alloc(HEADER);
  const hash = createHash("sha256");
  let frame: Frame = { kind: "", length: 0, offset: 0, payload: NONE };
  let [filled, unread] = [0, 0];
  let digest: Buffer = NONE;
  for await (let chunk of source) {
    while (chunk.length > 0) {
      const piece = chunk.subarray(0, unread || HEADER - filled);
      chunk = chunk.subarray(piece.length);
      if (unread > 0 && frame.kind === FRAME.end) {
        unread -= piece.length;
        digest = Buffer.concat([digest, piece]);
        if (unread > 0) continue;
        if (!digest.equals(hash.copy().digest()))
          throw new Error("What arrived of the data is not what the server sent.");
        digest = NONE;
        yield frame;
        continue;
      }
      hash.update(piece);
      if (unread > 0) {
        unread -= piece.length;
        yield { kind: frame.kind, length: piece.length, offset: 0, payload: piece };
        continue;
      }
      filled = (filled + piece.copy(header, filled)) % HEADER;
      if (filled > 0) continue;
      frame = frameOf(header);
      unread = bytesAfter(frame);
      if (unread === 0) yield frame;
    }
  }
}
