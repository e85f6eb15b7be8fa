import * as dns from "dns-packet";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import type { PublishedRecord } from "../../lab/clouds/world";
import { canonical, toAnswer } from "../../lab/dns/zones";

/** A resolver on loopback for what has been published in memory. Its name servers have no address, so none is asked. */
export async function startResolver(names: { nameServers: string[]; zones: Map<string, PublishedRecord[]> }) {
  const asked: string[] = [];
  const socket = createSocket("udp4", (query, sender) => {
    const { id, questions = [] } = dns.decode(query);
    const [name, type] = [canonical(questions[0]!.name), questions[0]!.type];
    asked.push(`${type} ${name}`);
    const records = [...names.zones.values()].flat().filter((record) => record.name === name && record.type === type);
    if (type === "NS" && records.length === 0 && names.zones.has(name)) {
      records.push(...names.nameServers.map((content) => ({ name, type, content, ttl: 300 })));
    }
    const answers = records.flatMap((record) => toAnswer(name, record));
    const response = dns.encode({ id, type: "response", flags: dns.RECURSION_AVAILABLE, questions, answers });
    socket.send(response, sender.port, sender.address);
  });
  await once(socket.bind(0, "127.0.0.1"), "listening");
  return { asked, address: `127.0.0.1:${socket.unref().address().port}`, close: () => void socket.close() };
}
