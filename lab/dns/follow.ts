/** Asks the name server that a referral names, as a recursive resolver does. */
import * as dns from "dns-packet";
import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { on, once } from "node:events";
import { connect } from "node:net";
import type { Reply } from "./zones";

const TIMEOUT_MS = 3000;
const NXDOMAIN = 3;
const CODE_BITS = 0xf;

async function overUdp(query: dns.Packet, address: string, port: number): Promise<dns.Packet> {
  const socket = createSocket("udp4");
  try {
    socket.connect(port, address, () => socket.send(dns.encode(query)));
    const [message] = (await once(socket, "message", { signal: AbortSignal.timeout(TIMEOUT_MS) })) as [Buffer];
    return dns.decode(message);
  } finally {
    socket.close();
  }
}

async function overTcp(query: dns.Packet, address: string, port: number): Promise<dns.Packet | undefined> {
  const socket = connect(port, address);
  try {
    socket.write(dns.streamEncode(query));
    let received = Buffer.alloc(0);
    for await (const chunks of on(socket, "data", { signal: AbortSignal.timeout(TIMEOUT_MS) })) {
      received = Buffer.concat([received, ...(chunks as Buffer[])]);
      const response = dns.streamDecode(received);
      if (response) return response;
    }
    return undefined;
  } finally {
    socket.destroy();
  }
}

/** Undefined if the server is silent, refuses, does not claim the zone, or answers another question. */
export async function askNameServer(question: dns.Question, address: string, port = 53): Promise<Reply | undefined> {
  // Let's Encrypt's resolver varies the case, and drops a reply that does not repeat it.
  const name = question.name.replace(/[a-z]/g, (letter) => (randomInt(2) ? letter.toUpperCase() : letter));
  const query: dns.Packet = { id: randomInt(0x10000), type: "query", questions: [{ ...question, name }] };
  const response = await overUdp(query, address, port)
    .then((first) => ((first.flags ?? 0) & dns.TRUNCATED_RESPONSE ? overTcp(query, address, port) : first))
    .catch(() => undefined);
  const { id, flags = 0, questions = [], answers = [], authorities = [] } = response ?? {};
  const code = flags & CODE_BITS;
  const isOurs = id === query.id && questions[0]?.name === name;
  if (!isOurs || !(flags & dns.AUTHORITATIVE_ANSWER) || (code !== 0 && code !== NXDOMAIN)) return undefined;
  return { code: code === 0 ? "NOERROR" : "NXDOMAIN", answers, authorities };
}
