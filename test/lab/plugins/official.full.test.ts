import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as grpc from "@grpc/grpc-js";
import { EngineService } from "@pulumi/pulumi/proto/engine_grpc_pb";
import type { LogRequest } from "@pulumi/pulumi/proto/engine_pb";
import { ResourceProviderClient } from "@pulumi/pulumi/proto/provider_grpc_pb";
import * as pb from "@pulumi/pulumi/proto/provider_pb";
import { Empty } from "google-protobuf/google/protobuf/empty_pb";
import { Struct } from "google-protobuf/google/protobuf/struct_pb";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { installPulumi } from "../../../lab/plugins/install";
import { type Props, secret, UNKNOWN } from "../../../lab/plugins/protocol/values";
import { dependencies } from "../../../package.json";
import { relayed } from "../../../ssh/relay";
import { startEngineWorld } from "../../support/engine-world";
import { keyPair, startSshServer } from "./ssh-server";

const VERSION = dependencies["@pulumi/command"];
const TYPE = "command:remote:Command";
const URN = `urn:pulumi:test::test::${TYPE}::step`;

const folder = mkdtempSync(join(tmpdir(), "hf-official-"));
const installed = {
  official: await installPulumi(join(folder, "official"), process.env, console.log),
  standIn: await installPulumi(join(folder, "stand-in"), { ...process.env, PULUMI_HOME: folder }, console.log),
};
afterAll(() => rmSync(folder, { recursive: true, force: true }));

const isMissing = installed.official.standIns.includes("command");
if (isMissing) {
  it("needs the official plugin", ({ skip }) =>
    skip(`Run \`pulumi plugin install resource command ${VERSION}\` first.`));
}

const encode = (props: object) => Struct.fromJavaScript(JSON.parse(JSON.stringify(props)));

/** An unknown secret has two spellings, which the engine reads alike. */
const decode = (struct?: Struct) =>
  JSON.parse(JSON.stringify(struct?.toJavaScript() ?? null), (_, value) =>
    value?.secret === true && !("value" in value) ? secret(UNKNOWN) : value,
  );

/** Speaks to a plugin as the engine does. Each answer is plain data, with what the plugin logged meanwhile. */
async function startPlugin(home: string) {
  const logged: string[] = [];
  const engine = new grpc.Server();
  const log: grpc.handleUnaryCall<LogRequest, Empty> = ({ request }, reply) => {
    // The advice that follows a refused variable is in each plugin's own words.
    const message = request.getMessage().replace(/^(Unable to set '\w+').*/s, "$1");
    logged.push(`${request.getSeverity()} ${request.getEphemeral()} ${message}`);
    reply(null, new Empty());
  };
  engine.addService(EngineService as unknown as grpc.ServiceDefinition, { log });
  const port = await new Promise((resolve) =>
    engine.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createInsecure(), (_, port) => resolve(port)),
  );
  const program = join(home, "plugins", `resource-command-v${VERSION}`, "pulumi-resource-command");
  const child = spawn(program, [`127.0.0.1:${port}`], { env: { PATH: installed.standIn.env.PATH } });
  const address = `127.0.0.1:${String((await once(child.stdout, "data"))[0]).trim()}`;
  const client = new ResourceProviderClient(address, grpc.credentials.createInsecure(), {
    "grpc.enable_http_proxy": 0,
  });

  const call = <Reply>(method: string, request: object, read: (reply: Reply) => Props) =>
    new Promise<Props>((resolve) =>
      Reflect.get(client, method).call(client, request, (error: grpc.ServiceError | null, reply: Reply) =>
        resolve({ ...(error ? { error: error.details } : read(reply)), logged: logged.splice(0) }),
      ),
    );
  const named = <Request>(request: Request) =>
    (request as pb.CheckRequest).setUrn(URN).setName("step").setType(TYPE) as Request;
  const configure = new pb.ConfigureRequest().setArgs(encode({})).setAcceptsecrets(true).setSendsOldInputs(true);
  await call("configure", configure, () => ({}));

  return {
    check: (news: Props) =>
      call("check", named(new pb.CheckRequest()).setOlds(encode({})).setNews(encode(news)), (reply: pb.CheckResponse) =>
        // The reasons are each library's own words.
        reply.getFailuresList().length > 0 ? { refused: true } : { inputs: decode(reply.getInputs()) },
      ),
    diff: (olds: Props, news: Props) =>
      call(
        "diff",
        named(new pb.DiffRequest()).setId("id").setOlds(encode(olds)).setOldInputs(encode(olds)).setNews(encode(news)),
        (reply: pb.DiffResponse) => ({
          ...reply.toObject(),
          diffsList: reply.getDiffsList().sort(),
        }),
      ),
    create: (inputs: Props, preview: boolean) =>
      call(
        "create",
        named(new pb.CreateRequest()).setProperties(encode(inputs)).setPreview(preview),
        (reply: pb.CreateResponse) => ({
          id: reply.getId().replace(/[\da-f]{8}$/, "RANDOM"),
          state: decode(reply.getProperties()),
        }),
      ),
    update: (olds: Props, state: Props, news: Props, preview: boolean) =>
      call(
        "update",
        named(new pb.UpdateRequest())
          .setId("id")
          .setOlds(encode(state))
          .setOldInputs(encode(olds))
          .setNews(encode(news))
          .setPreview(preview),
        (reply: pb.UpdateResponse) => ({ state: decode(reply.getProperties()) }),
      ),
    read: (inputs: Props, state: Props) =>
      call(
        "read",
        named(new pb.ReadRequest()).setId("id").setInputs(encode(inputs)).setProperties(encode(state)),
        (reply: pb.ReadResponse) => ({
          inputs: decode(reply.getInputs()),
          state: decode(reply.getProperties()),
        }),
      ),
    remove: (state: Props) =>
      call("delete", named(new pb.DeleteRequest()).setId("id").setProperties(encode(state)), () => ({})),
    stop() {
      client.close();
      child.kill();
      engine.forceShutdown();
    },
  };
}

type Plugin = Awaited<ReturnType<typeof startPlugin>>;

describe.skipIf(isMissing)("the stand-in for remote.Command, beside the original", () => {
  let ssh: Awaited<ReturnType<typeof startSshServer>>;
  let official: Plugin, standIn: Plugin;
  beforeAll(async () => {
    ssh = await startSshServer();
    official = await startPlugin(installed.official.env.PULUMI_HOME!);
    standIn = await startPlugin(installed.standIn.env.PULUMI_HOME!);
  });
  afterAll(() => {
    official?.stop();
    standIn?.stop();
    ssh?.close();
  });

  /** As the SDK sends them, with the connection as one secret. */
  const inputsOf = ({ login, ...rest }: Props) => ({
    connection: secret({ ...ssh.connection, dialErrorLimit: 0, ...(login as object) }),
    create: "echo out",
    addPreviousOutputInEnv: false,
    ...rest,
  });
  const checked = async (plugin: Plugin, given: Props) => (await plugin.check(inputsOf(given))).inputs as Props;
  const bothAgree = async (story: (plugin: Plugin) => Promise<unknown>) =>
    expect(await story(standIn)).toEqual(await story(official));

  it.each<[string, Props]>([
    ["the defaults", { login: { dialErrorLimit: undefined, port: undefined } }],
    ["a password", { login: { password: "p", privateKeyPassword: "q", user: "ops" } }],
    ["a connection that is no secret", { connection: { host: "h", privateKey: "k" } }],
    ["a secret inside the connection", { login: { host: secret("h") } }],
    // The Node.js SDK sends a connection that is partly unknown, and an unknown secret, as plainly unknown.
    ["an unknown connection", { connection: UNKNOWN }],
    ["unknown input and triggers", { stdin: UNKNOWN, triggers: [UNKNOWN, "a"] }],
    ["secret input and triggers", { stdin: secret("s"), triggers: [secret("t"), { a: secret("u") }] }],
    ["no connection", { connection: undefined }],
    ["no host", { login: { host: undefined } }],
    ["a port as text", { login: { port: "22" } }],
    ["a key that it does not have", { script: "true" }],
    ["empty values", { triggers: [], environment: {}, stdin: "" }],
  ])("checks %s, and previews a create", (_, given) =>
    bothAgree(async (plugin) => {
      const answer = await plugin.check(inputsOf(given));
      return [answer, answer.inputs && (await plugin.create(answer.inputs as Props, true))];
    }),
  );

  it.each<[string, Props]>([
    ["output", { create: "printf 'a\\n\\n'; printf b >&2", logging: "stdout" }],
    ["no script", { create: undefined }],
    ["input", { create: "cat", stdin: secret("one\r\ntwo") }],
    ["a secret script", { create: secret("echo out") }],
    ["secret triggers", { triggers: [secret("t"), { a: secret("u") }] }],
    ["a failure", { create: 'echo "é\tout"; exit 3', logging: "none" }],
    ["a signal", { create: "kill -TERM $$" }],
    ["output that is not UTF-8", { create: "printf 'caf\\303'", logging: "none" }],
    ["a variable", { create: "echo $LC_X", environment: { LC_X: "set" } }],
    ["a refused variable", { environment: { X: "set" } }],
    ["a wrong host key", { login: { hostKey: keyPair().public, dialErrorLimit: 2 } }],
    ["a host key that is none", { login: { hostKey: "nonsense" } }],
    ["no host key", { login: { hostKey: undefined } }],
    ["a wrong key", { login: { privateKey: keyPair().private } }],
    ["a wrong key and password", { login: { privateKey: keyPair().private, password: "wrong" } }],
    ["a key that is none", { login: { privateKey: "nonsense" } }],
    ["no key", { login: { privateKey: undefined } }],
    ["an agent that is gone", { login: { agentSocketPath: join(folder, "agent") } }],
  ])("creates with %s", (_, given) => bothAgree(async (plugin) => plugin.create(await checked(plugin, given), false)));

  it.each<[string, Props, Props]>([
    ["right keys", {}, {}],
    ["a wrong host key of its own", { hostKey: keyPair().public, dialErrorLimit: 1 }, {}],
    ["a wrong key of its own", { privateKey: keyPair().private, dialErrorLimit: 0 }, {}],
    ["a wrong host key behind it", {}, { hostKey: keyPair().public }],
    ["a wrong key behind it", {}, { privateKey: keyPair().private, dialErrorLimit: 1 }],
    ["a closed port behind it", {}, { port: 1, dialErrorLimit: 1 }],
  ])("goes through a jump host with %s", (_, proxy, server) =>
    bothAgree(async (plugin) => {
      const inputs = await checked(plugin, { login: { ...server, proxy: { ...ssh.connection, ...proxy } } });
      return [inputs, await plugin.create(inputs, false)];
    }),
  );

  it("runs a command by the relay", () =>
    bothAgree(async (plugin) => {
      const login = {
        ...(await relayed({ ...ssh.connection, user: "root", hostKey: undefined })),
        privateKey: undefined,
      };
      const inputs = await checked(plugin, { login, create: "cat; exit 3", stdin: "in", logging: "none" });
      const { error } = await plugin.create(inputs, false);
      expect(error).toMatch(/status 3.*\nin$/s);
      return error;
    }));

  it.each<[string, Props, Props]>([
    ["nothing", { triggers: ["a"] }, { triggers: ["a"] }],
    ["the script", {}, { create: "echo new" }],
    ["an update script", {}, { update: "echo updated" }],
    ["the loss of its script", {}, { create: undefined }],
    ["the connection", {}, { login: { user: "ops" } }],
    ["new input", {}, { stdin: "a" }],
    ["dropped input", { stdin: "a" }, {}],
    ["secret input", { stdin: secret("a") }, { stdin: secret("b") }],
    ["secrecy alone", { stdin: "a" }, { stdin: secret("a") }],
    ["unknown input", { stdin: "a" }, { stdin: UNKNOWN }],
    ["new triggers", {}, { triggers: ["a"] }],
    ["dropped triggers", { triggers: ["a"] }, {}],
    ["one trigger more", { triggers: ["a"] }, { triggers: ["a", "b"] }],
    ["one trigger fewer", { triggers: ["a", "b"] }, { triggers: ["a"] }],
    ["a file in a trigger", { triggers: [{ "/etc/a.b": "1", x: 1 }] }, { triggers: [{ "/etc/a.b": "2", y: 1 }] }],
    ["secret triggers", { triggers: secret(["a"]) }, { triggers: secret(["b"]) }],
    ["an unknown trigger", { triggers: ["a"] }, { triggers: [UNKNOWN] }],
    ["unknown triggers", { triggers: ["a"] }, { triggers: UNKNOWN }],
    ["previous output", { addPreviousOutputInEnv: true }, { addPreviousOutputInEnv: true, create: "echo new" }],
  ])("handles a change of %s", (_, before, after) =>
    bothAgree(async (plugin) => {
      const [olds, news] = [await checked(plugin, before), await checked(plugin, after)];
      const state = (await plugin.create(olds, false)).state as Props;
      return {
        diff: await plugin.diff(olds, news),
        preview: await plugin.update(olds, state, news, true),
        update: !JSON.stringify(news).includes(UNKNOWN) && (await plugin.update(olds, state, news, false)),
      };
    }),
  );

  it.each<[string, Props]>([
    ["no script for it", { stdin: secret("a"), triggers: [{ a: secret("b") }] }],
    ["a script", { delete: "echo gone" }],
    ["a script that fails", { delete: "exit 4" }],
  ])("refreshes, and deletes with %s", (_, given) =>
    bothAgree(async (plugin) => {
      const inputs = await checked(plugin, given);
      const state = (await plugin.create(inputs, false)).state as Props;
      return [await plugin.read(inputs, state), await plugin.remove(state)];
    }),
  );
});

describe.skipIf(isMissing)("a tenant's stack", () => {
  it.each([
    ["standIn", "official"],
    ["official", "standIn"],
  ] as const)("made with the %s plugin is unchanged under the %s one", async (maker, other) => {
    const world = await startEngineWorld();
    try {
      const use = (plugin: keyof typeof installed) => {
        const place = join("plugins", `resource-command-v${VERSION}`);
        rmSync(join(world.env.PULUMI_HOME!, place), { recursive: true });
        cpSync(join(installed[plugin].env.PULUMI_HOME!, place), join(world.env.PULUMI_HOME!, place), {
          recursive: true,
        });
      };
      use(maker);
      await world.plainUp("acme", { name: "Acme", servers: [{ role: "vpn" }] });
      const { connections } = world.ssh;
      expect(connections).toBeGreaterThan(0);

      use(other);
      await world.pulumi(["up", "--stack", "acme", "--yes", "--refresh", "--expect-no-changes"]);
      expect(world.ssh.connections).toBe(connections);
    } finally {
      await world.close();
    }
  });
});
