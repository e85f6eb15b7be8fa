import { createHash } from "node:crypto";
import type { Duplex } from "node:stream";
import { FRAME } from "../../tenants/backup/frames";

/** Stands in for a server's backup program, whose copy of each place is `archive`. */
export function serveCopy(channel: Duplex, archive: string) {
  const sent = createHash("sha256");
  const send = (kind: string, length = 0, payload = "") => {
    const frame = Buffer.concat([Buffer.from(kind), Buffer.alloc(16), Buffer.from(payload)]);
    frame.writeBigUInt64BE(BigInt(length), 1);
    sent.update(frame);
    channel.write(frame);
  };
  send(FRAME.ready);
  channel.on("data", () => {
    send(FRAME.begin);
    send(FRAME.data, archive.length, archive);
    send(FRAME.end, archive.length);
    channel.write(sent.copy().digest());
  });
}
