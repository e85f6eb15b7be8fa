import * as dns from "dns-packet";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { messageOf } from "../../core/errors";
import type { Faults } from "../clouds/faults";
import { canonical, referredTo, type Reply } from "./zones";

const PORT = 53;
const MAX_UDP_BYTES = 512;
const MAX_TCP_BYTES = 0xffff;
const CODES = { NOERROR: 0, SERVFAIL: 2, NXDOMAIN: 3, REFUSED: 5 };
const ROLE_FLAGS = { authoritative: dns.AUTHORITATIVE_ANSWER, recursive: dns.RECURSION_AVAILABLE };

/** Calls `send` now, or later if a fault stalls the query. @returns Whether the query could be read. */
type Respond = (query: Buffer, maxBytes: number, send: (response: Buffer) => void) => boolean;

export async function serveDns(
  address: string,
  role: keyof typeof ROLE_FLAGS,
  source: { answer(question: dns.Question): Reply | Promise<Reply> },
  faults: Faults,
): Promise<void> {
  const answer = async (
    { id, flags: asked = 0 }: dns.Packet,
    question: dns.Question,
    maxBytes: number,
  ): Promise<Buffer> => {
    const reply = await source.answer(question);
    const isReferral = role === "authoritative" && referredTo(reply).length > 0;
    const flags = (asked & dns.RECURSION_DESIRED) | (isReferral ? 0 : ROLE_FLAGS[role]) | CODES[reply.code];
    const header: dns.Packet = { id, type: "response", flags, questions: [question] };
    const whole = dns.encode({ ...header, answers: reply.answers, authorities: reply.authorities });
    return whole.length <= maxBytes ? whole : dns.encode({ ...header, flags: flags | dns.TRUNCATED_RESPONSE });
  };
  const complain = (error: unknown): void => console.error(`DNS query left unanswered: ${messageOf(error)}`);
  const respond: Respond = (query, maxBytes, send) => {
    try {
      const packet = dns.decode(query);
      const [question] = packet.questions ?? [];
      if (!question) return false;
      const stall = faults.take("dns", { method: question.type, path: canonical(question.name) });
      answer(packet, question, maxBytes)
        .then((response) => {
          if (!stall) send(response);
          else if (stall.seconds !== undefined) setTimeout(send, stall.seconds * 1000, response);
        })
        .catch(complain);
      return true;
    } catch (error) {
      complain(error);
      return false;
    }
  };

  const udp = createSocket("udp4", (query, sender) => {
    // The asker may be gone by now.
    respond(query, MAX_UDP_BYTES, (response) => udp.send(response, sender.port, sender.address, () => undefined));
  });
  await once(udp.bind(PORT, address), "listening");
  const tcp = createServer((socket) => serveTcp(socket, respond));
  await once(tcp.listen(PORT, address), "listening");
}

/** Over TCP, each message follows its length. */
function serveTcp(socket: Socket, respond: Respond): void {
  let pending = Buffer.alloc(0);
  const send = (response: Buffer): void => {
    const length = Buffer.alloc(2);
    length.writeUInt16BE(response.length);
    socket.write(Buffer.concat([length, response]));
  };
  socket.on("error", () => socket.destroy());
  socket.on("data", (chunk) => {
    pending = Buffer.concat([pending, chunk]);
    while (pending.length >= 2 && pending.length >= 2 + pending.readUInt16BE()) {
      const end = 2 + pending.readUInt16BE();
      if (!respond(pending.subarray(2, end), MAX_TCP_BYTES, send)) return void socket.destroy();
      pending = pending.subarray(end);
    }
  });
}
