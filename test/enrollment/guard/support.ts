import { createPrivateKey, sign } from "node:crypto";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { capture, run } from "../../../core/process";
import { agentScript } from "../../../enrollment/agent/script";
import { startGateway } from "../../../enrollment/gateway/gateway";
import { parseMessage } from "../../../enrollment/gateway/message";
import { GatewayServer, type ServerOptions } from "../../../enrollment/gateway/server";
import type { Signer } from "../../../enrollment/gossip/notice";
import { GUARD_LIMITS, type Guard } from "../../../enrollment/guard/guard";
import { createAuthority } from "../../../enrollment/organisation/authority";
import { digestOf, organisationOf, signedForm } from "../../../enrollment/organisation/chain";
import { saveOrganisation } from "../../../enrollment/organisation/file";
import { DEFAULT_POLICY, type Organisation, type OrganisationRecord } from "../../../enrollment/organisation/record";
import { stateFolder } from "../../../enrollment/paths";
import { type StateOptions, NodeStore } from "../../../enrollment/state/store";
import { type Contact, confirm } from "../../../enrollment/state/transitions";
import { buildKey, scratch } from "../boot/support";
import { AGENT, secret } from "../gateway/support";

export type Admin = Signer & { name: string };

/** An admin whose key is in a file. The guard sees only signatures, so it cannot tell. */
export async function newAdmin(name: string, bits = 2048): Promise<Admin> {
  const { key, certificate } = await buildKey(name, bits);
  return { name, certificate, sign: async (data) => sign("sha256", data, readFileSync(key)) };
}

const listed = (admins: Admin[]) =>
  admins.map(({ name, certificate }) => ({
    name,
    certificate,
    encryptionCertificate: certificate,
    wrappedKey: "AA==",
  }));

/** The next revision, in which `admins` are the admins. The first of them signs it. */
export async function withAdmins(before: Organisation, admins: Admin[]): Promise<Organisation> {
  const last = before.revisions.at(-1)!.record;
  const record = { ...last, revision: last.revision + 1, previous: digestOf(last), admins: listed(admins) };
  const signature = (await admins[0]!.sign(signedForm(record))).toString("base64");
  return organisationOf([...before.revisions, { record, signature }]);
}

export const memberIn = (dir: string) => ({ dir, secret: readFileSync(join(dir, "preboot_secret"), "utf8").trim() });

export type Member = ReturnType<typeof memberIn>;
type Listening = Pick<Guard, "node" | "listening">;

/** What the gateway does when the nonce comes back through the tunnel, which these tests have none of. */
export async function confirmMember(state: StateOptions, { dir }: { dir: string }, contact: Contact = {}) {
  const answer = parseMessage(readFileSync(join(dir, "enrollment"), "utf8"));
  const obstacle = await new NodeStore(state).change((draft) =>
    confirm(draft, answer["tunnel-address"]!, answer.nonce!, contact),
  );
  expect(obstacle).toBeUndefined();
}

/** The preboot's check, by the agent and the tools that a preboot has. */
export async function preboot(dir: string, guards: Listening[], { flags = [] as string[], hoursAhead = 0 } = {}) {
  const bin = scratch();
  for (const name of "sed cat cut tr mv cp cmp rm mkdir mktemp dirname sort grep sync".split(" ")) {
    symlinkSync("/bin/busybox", join(bin, name));
  }
  for (const name of ["curl", "openssl"]) symlinkSync(`/usr/bin/${name}`, join(bin, name));
  const now = Math.floor(Date.now() / 1000) + hoursAhead * 3600;
  const named = guards.flatMap(({ node, listening }) => ["--guard", `${node}@127.0.0.1:${listening.port}`]);
  const script = `date() { echo ${now}; }; . ${AGENT}`;
  const args = ["sh", "-c", script, "agent", "ask", "--dir", dir, ...named, ...flags];
  const { code, stdout, stderr } = await capture(["/bin/busybox", ...args], { env: { PATH: bin } });
  if (code === 0) return stdout.trim();
  return code === 3 ? "refused" : stderr.includes("No guard answers") ? "no answer" : stderr;
}

/** A guard that shows `list` and gives `verdict` to everyone. `secrets` are those that it has been sent. */
export async function mockGuard(
  node: string,
  tls: ServerOptions["tls"],
  list: string | Error,
  verdict: string | Error,
) {
  const secrets: string[] = [];
  const server = new GatewayServer({
    tls,
    limits: GUARD_LIMITS,
    onRefusal: () => undefined,
    async answer({ route, authorization }) {
      if (authorization) secrets.push(authorization);
      const answer = route === "GET /v1/members" ? list : verdict;
      if (answer instanceof Error) throw answer;
      return answer;
    },
  });
  onTestFinished(() => server.close());
  return { node, listening: { host: "127.0.0.1", port: await server.listen({ host: "127.0.0.1", port: 0 }) }, secrets };
}

export const tlsOf = ({ dir }: Member) => ({
  key: readFileSync(join(dir, "node.key"), "utf8"),
  cert: readFileSync(join(dir, "node.crt"), "utf8"),
});

/** Asks one guard, trusting the CA in the file `ca`. Gives the answer, or else `refused`, `try again` or `unreachable`. */
export async function askGuard(ca: string, guard: Listening, bearer?: string, path = "/v1/preboot", body = "") {
  const args = [
    ...["-qs", "--noproxy", "*", "--cacert", ca, "--connect-to", `::127.0.0.1:${guard.listening.port}`, "-H", "@-"],
    ...(["/v1/preboot", "/v1/members"].includes(path) ? [] : ["-d", body]),
    `https://${guard.node}.node.hiveforge.invalid${path}`,
  ];
  const input = bearer === undefined ? "" : `Authorization: Bearer ${bearer}`;
  return (await capture(["curl", ...args], { input })).stdout.trim() || "unreachable";
}

/** An organisation on a machine of its own, where the real agent enrolls nodes with the real gateway. */
export async function newOrganisation(admins: Admin[]) {
  const authority = await createAuthority("Acme");
  const record: OrganisationRecord = {
    ...{ name: "acme", revision: 1, previous: secret(), at: new Date().toISOString(), policy: DEFAULT_POLICY },
    caCertificate: authority.certificate,
    admins: listed(admins),
    storage: { needed: 1, stores: ["/nowhere"] },
    release: { id: `1-${"0".repeat(16)}`, parts: [{ bytes: 1, shards: [secret()] }] },
  };
  const signature = sign("sha256", signedForm(record), createPrivateKey(authority.key.reveal())).toString("base64");
  const organisation = organisationOf([{ record, signature }]);
  const machine = () => {
    const env = { HIVEFORGE_HOME: scratch() };
    saveOrganisation(env, organisation);
    return env;
  };
  const env = machine();
  const ca = join(env.HIVEFORGE_HOME, "ca.crt");
  writeFileSync(ca, authority.certificate);
  const state = { folder: stateFolder(env, organisation), auditKey: secret() };
  mkdirSync(state.folder);

  async function enroll(node: string, pendingSeconds?: number) {
    const issuer = { certificate: authority.certificate, key: authority.key.reveal() };
    const listen = { host: "127.0.0.1", port: 0 };
    const config = { organisation: "Acme", window: "w", state, issuer, admins, listen, pendingSeconds };
    const gateway = await startGateway({ config: { ...config, tunnel: false }, agent: agentScript() }, console.error);
    const dir = scratch();
    try {
      const { token, address } = await gateway.mint({ node, admin: admins[0]!.name });
      const options = ["--gateway", address, "--ca", ca, "--token-file", "-", "--dir", dir];
      await run(["sh", AGENT, "enroll", ...options], { input: token });
    } finally {
      await gateway.close();
    }
    return memberIn(dir);
  }

  const ask = (guard: Listening, bearer?: string, path?: string) => askGuard(ca, guard, bearer, path);

  return { organisation, env, state, ca, machine, enroll, ask, confirm: (it: Member) => confirmMember(state, it) };
}
