import * as dns from "dns-packet";
import { spawn } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { waitFor } from "../../core/retry";
import { askNameServer } from "../../lab/dns/follow";
import { write } from "../spec/helpers";

const ZONE = "_acme-challenge.acme.hive.test";
const values = write("values", "first\nsecond\n");
let port: number;
let responder: ReturnType<typeof spawn>;
const ask = (name: string, type: dns.RecordType) => askNameServer({ name, type }, "127.0.0.1", port);
const texts = async () => (await ask(ZONE, "TXT"))?.answers.map((answer) => "data" in answer && String(answer.data));
const query = (name: string, id = 1) => dns.encode({ id, questions: [{ name, type: "TXT" }] });

/** The first reply to these datagrams. */
async function firstReply(...datagrams: Buffer[]) {
  const socket = createSocket("udp4");
  for (const datagram of datagrams) socket.send(datagram, port, "127.0.0.1");
  const [reply] = await once(socket, "message");
  socket.close();
  return reply as Buffer;
}

beforeAll(async () => {
  const free = createServer().listen(0, "127.0.0.1");
  await once(free, "listening");
  ({ port } = free.address() as AddressInfo);
  await once(free.close(), "close");
  const program = join(__dirname, "../../host/acme-dns/responder.py");
  responder = spawn("python3", ["-I", program, ZONE, "acme-ns.acme.hive.test", values, `${port}`, "127.0.0.1"]);
  await waitFor("the responder", 30, texts);
});
afterAll(() => void responder.kill());

it("answers with the values that the order has published so far, beside a connection that says nothing", async () => {
  const idle = connect(port, "127.0.0.1");
  expect(await texts()).toEqual(["first", "second"]);
  writeFileSync(values, "third\n");
  expect(await texts()).toEqual(["third"]);
  idle.destroy();
});

it("is a zone of one name, and refuses every other", async () => {
  expect((await ask(ZONE, "NS"))?.answers).toMatchObject([{ data: "acme-ns.acme.hive.test" }]);
  expect(await ask(ZONE, "A")).toMatchObject({ code: "NOERROR", answers: [], authorities: [{ type: "SOA" }] });
  expect(await ask(`below.${ZONE}`, "TXT")).toMatchObject({ code: "NXDOMAIN" });
  for (const name of ["_acme-challenge.other.hive.test", `x${ZONE}`, "hive.test"]) {
    expect(dns.decode(await firstReply(query(name)))).toMatchObject({ rcode: "REFUSED", flag_ra: false, answers: [] });
  }
});

it("sends no more over UDP than it got, and nothing for a response or a query that is cut short", async () => {
  const whole = query(ZONE);
  const cut = Array.from(whole, (_, length) => whole.subarray(0, length));
  const response = dns.encode({ id: 1, type: "response", questions: [{ name: ZONE, type: "TXT" }] });
  const reply = await firstReply(...cut, response, query(ZONE, 2));
  expect(dns.decode(reply)).toMatchObject({ id: 2, flag_tc: true });
  expect(reply.length).toBe(whole.length);
});
