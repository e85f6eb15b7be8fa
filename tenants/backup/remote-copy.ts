import { type Duplex, PassThrough, type Writable } from "node:stream";
import { linkSignals } from "../../core/abort";
import { FRAME, type Frame, ProtocolError, framesOf } from "./frames";
import type { Spool } from "./spool";

/** The server's program has ended early, and its report says why. */
class EndedEarly extends Error {}

/** A server's consistent copy of data that is in use. */
export class RemoteCopy {
  private readonly frames: AsyncGenerator<Frame, void>;

  constructor(
    incoming: AsyncIterable<Buffer>,
    private readonly requests: Writable,
    private readonly spool: Spool,
    /** Says that the server's program has failed, or the connection to it. */
    readonly lost: AbortSignal,
  ) {
    this.frames = framesOf(incoming);
  }

  /** Resolves once the copy is made, and keeps what the server has no room for meanwhile. */
  async made(): Promise<void> {
    for (;;) {
      const { kind, length, payload } = await this.next();
      if (kind === FRAME.ready) return;
      if (kind === FRAME.store) this.spool.append(payload);
      else if (kind === FRAME.need) {
        this.spool.requireRoom(length);
        this.requests.write("\n");
      } else throw new ProtocolError("an archive before it had a copy");
    }
  }

  /** The tar archive of the place with this index. It may be left unfinished, and asked for again. */
  async *archive(index: number): AsyncGenerator<Buffer> {
    this.requests.write(`${index}\n`);
    while ((await this.next()).kind !== FRAME.begin);
    for (let size = 0; ;) {
      const { kind, length, offset, payload } = await this.next();
      if (kind === FRAME.end && length === size) return;
      if (kind === FRAME.data) yield payload;
      else if (kind === FRAME.range) yield* this.spool.read(offset, length);
      else throw new ProtocolError("an archive that is not whole");
      size += length;
    }
  }

  private async next(): Promise<Frame> {
    const { value } = await this.frames.next();
    if (!value) throw new EndedEarly("The server stopped sending before the data was whole.");
    return value;
  }
}

/**
 * Lets `work` use the copy of a server's program, and answers what `start` does.
 * @param start Runs the program and hands `wire` its input and output, until it ends or the signal aborts.
 */
export async function withRemoteCopy<T>(
  start: (wire: (data: Duplex) => void, signal: AbortSignal) => Promise<T>,
  spool: Spool,
  work: (copy: RemoteCopy) => Promise<void>,
  aborted?: AbortSignal,
): Promise<T> {
  // In object mode a stream does not join its chunks.
  const [requests, frames] = [new PassThrough(), new PassThrough({ objectMode: true })];
  const stop = new AbortController();
  const { signal, unlink } = linkSignals(aborted, stop.signal);
  const running = start((data) => void requests.pipe(data).pipe(frames), signal);
  running.catch((error: unknown) => {
    stop.abort(error);
    frames.destroy();
  });
  try {
    await work(new RemoteCopy(frames, requests, spool, signal));
    requests.end();
    return await running;
  } catch (error) {
    if (error instanceof EndedEarly || signal.aborted) await running;
    stop.abort(error);
    await running.catch(() => undefined);
    throw error;
  } finally {
    unlink();
    spool.close();
  }
}
