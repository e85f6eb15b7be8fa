import { once } from "node:events";
import { type Socket, connect } from "node:net";
import { Readable } from "node:stream";
import { connect as connectTls } from "node:tls";
import { expect, it, onTestFinished } from "vitest";
import { waitFor } from "../../../core/retry";
import { ImageDownloads } from "../../../enrollment/gateway/images";
import { NodeStore } from "../../../enrollment/state/store";
import { REFUSED, events, newConfig, open, publish, secret } from "./support";

/** Resolves, once the gateway hangs up, with all that it said. */
function ending(socket: Socket): Promise<string> {
  let said = "";
  onTestFinished(() => void socket.destroy());
  socket.on("data", (chunk) => (said += chunk)).on("error", () => undefined);
  return new Promise((resolve) => socket.on("close", () => resolve(said)));
}

const POST = "POST /v1/enroll HTTP/1.1\r\nHost: gateway\r\n";

it("gives every bad request the same answer, and spends no token on it", async () => {
  const { send, enroll, mint } = await open();
  const { token } = await mint("web");
  const fields = [
    { token: secret() },
    { token: undefined },
    { retry: undefined },
    { address: "-oProxyCommand=x" },
    { "ssh-port": "65536" },
    { "ssh-host-key": "ssh-ed25519 AAAA" },
    { "public-key": Buffer.alloc(44).toString("base64") },
    { "wireguard-key": "short" },
  ];
  for (const change of fields) expect(await enroll({ token, ...change })).toEqual(REFUSED);
  for (const body of ["", "{}", "a b\na b\n", "\0\n"]) expect(await send("/v1/enroll", body)).toEqual(REFUSED);
  for (const path of ["/", "/v1/enroll", "/v1/images/x"]) expect(await send(path)).toEqual(REFUSED);
  expect(await send("/v1/confirm", `nonce ${secret()}\n`)).toEqual(REFUSED);

  expect((await enroll({ token, "from-a-later-agent": "yes" })).status).toBe(200);
});

it("hangs up on oversized and garbled requests without reading them to their end", async () => {
  const { tls, enrolled } = await open(await newConfig({ limits: { requestMs: 3_600_000 } }));
  const openings = [
    `${POST}Content-Length: 1000000000\r\n\r\n`,
    `${POST}Transfer-Encoding: chunked\r\n\r\nfffffff\r\n${"x".repeat(9000)}`,
    `${POST}Padding: ${"x".repeat(5000)}`,
    "\0\x01 nonsense\r\n",
    "GET /v1/agent HTTP/1.1\r\nHost: gateway\r\n\r\n".repeat(50),
    "GET /v1/agent HTTP/1.1\r\nHost: gateway\r\nExpect: wonders\r\n\r\n".repeat(50),
    "GET / HTTP/1.1\r\n\r\n",
  ];
  const sockets = [...openings.map(() => connectTls(tls)), connect(tls)];
  const endings = sockets.map(ending);
  sockets.forEach((socket, index) => socket.write(openings[index] ?? "this is not TLS\r\n"));

  expect(await enrolled("web")).toMatchObject({ name: "web" });
  for (const said of await Promise.all(endings)) {
    expect(said.match(/^HTTP\/1\.1 \d+/gm)?.join() ?? "").toMatch(/^(HTTP\/1\.1 (200|403))?$/);
  }
});

it("hangs up on a connection that is silent or drips, at any stage", async () => {
  const { tls } = await open(await newConfig({ limits: { requestMs: 300 } }));
  const [inHeaders, inBody] = [connectTls(tls), connectTls(tls)];
  const endings = [connect(tls), connectTls(tls), inHeaders, inBody].map(ending);
  inHeaders.write(`${POST}Padding: `);
  inBody.write(`${POST}Content-Length: 8000\r\n\r\n`);
  const drip = setInterval(() => [inHeaders, inBody].forEach((socket) => socket.write("x")), 50);
  onTestFinished(() => clearInterval(drip));
  expect(await Promise.all(endings)).toEqual(["", "", "", ""]);
});

it("holds no more connections than its limit, and idlers give way to an honest node", async () => {
  const { tls, enroll, mint, folder, gateway } = await open(
    await newConfig({ limits: { connections: 10, requestMs: 3_600_000 } }),
  );
  const idlers = Array.from({ length: 100 }, () => connect(tls));
  idlers.forEach(ending);
  await waitFor("the idlers to be dropped", 50, () => idlers.filter((socket) => !socket.destroyed).length === 10);

  const { token } = await mint("web");
  expect([(await enroll({ token })).status, await enroll({ token })]).toEqual([200, REFUSED]);

  await gateway.close();
  expect(events(folder).flatMap(({ reason }) => reason ?? [])).toEqual([
    ...Array(60).fill("too many connections"),
    "used cloud-token for web",
  ]);
  expect(events(folder)).toContainEqual(
    expect.objectContaining({ event: "refused-more", count: expect.toBeOneOf([31, 32]) }),
  );
});

it("forgets a connection once it is answered", async () => {
  const { send, folder, gateway } = await open(await newConfig({ limits: { connections: 3 } }));
  for (let count = 0; count < 8; count++) await send("/v1/images");
  await gateway.close();
  expect(events(folder).filter(({ event }) => event === "refused")).toEqual([]);
});

it("lets a node stall only so many downloads, and frees each place when it hangs up", async () => {
  const { images } = publish([
    { kind: "generation", name: "large", bytes: Buffer.alloc(32 * 2 ** 20) },
    { kind: "generation", name: "small", bytes: Buffer.from("MZ") },
  ]);
  const { tls, send, enrolled } = await open(await newConfig({ images }));
  const [web, db] = [await enrolled("web"), await enrolled("db")].map((answer) => `Bearer ${answer["preboot-secret"]}`);
  const status = async (authorization = "") => (await send("/v1/images/small", undefined, { authorization })).status;
  const stalled = Array.from({ length: 4 }, () => connectTls(tls).on("error", () => undefined));
  for (const socket of stalled) {
    socket.write(`GET /v1/images/large HTTP/1.1\r\nHost: gateway\r\nAuthorization: ${web}\r\n\r\n`);
    await once(socket, "readable");
  }
  expect([await status(web), await status(db)]).toEqual([503, 200]);

  for (const socket of stalled) socket.destroy();
  await waitFor("a place to be free", 50, async () => (await status(web)) === 200);
});

it("lets no one stranger stall all the downloads of a preboot", async () => {
  const image = { kind: "preboot", name: "preboot", digest: secret(), size: 2 } as const;
  const source = { list: () => [image], open: async () => ({ ...image, stream: Readable.from(["MZ"]) }) };
  const workstation = new ImageDownloads(source, new NodeStore((await newConfig()).state));
  const begun = async (count: number, from: (index: number) => string) => {
    const tries = Array.from({ length: count }, (_, index) => workstation.open("preboot", undefined, from(index)));
    return (await Promise.allSettled(tries)).flatMap((one) => (one.status === "fulfilled" ? [one.value.stream] : []));
  };

  const stalled = await begun(300, (index) => `2001:db8::${index}`);
  expect([stalled.length, (await begun(300, (index) => `192.0.2.${index % 250}`)).length]).toEqual([64, 192]);
  await once(stalled[0]!.destroy(), "close");
  expect(await begun(2, () => "2001:db8::1")).toHaveLength(1);
});

// Other systems have one loopback address.
it.runIf(process.platform === "linux")("stops a source that is over its rate, and no other", async () => {
  const { tls, enrolled } = await open(await newConfig({ limits: { burst: 3, perSecond: 0.001 } }));
  const shakesHands = () => {
    const socket = connectTls({ ...tls, socket: connect({ ...tls, localAddress: "127.0.0.2" }) });
    void ending(socket);
    return once(socket, "secureConnect").then(
      () => true,
      () => false,
    );
  };
  const outcomes = [];
  for (let count = 0; count < 5; count++) outcomes.push(await shakesHands());
  expect(outcomes).toEqual([true, true, true, false, false]);
  expect(await enrolled("web")).toMatchObject({ name: "web" });
});
