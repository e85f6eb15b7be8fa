import { spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { run } from "../../core/process";
import { waitFor } from "../../core/retry";
import { unpackPackages } from "../../lab/system/unpack";

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

export interface SerfOptions {
  /** The `bind` of another agent. */
  join?: string;
  /** To start an agent again where it was. */
  rpc?: string;
  /** Put before each command, such as one that enters a namespace. */
  wrapper?: string[];
  /** More arguments of `serf agent`. */
  args?: string[];
}

export type Serf = Awaited<ReturnType<typeof startSerf>>;

/** Debian's Serf agent on loopback. It dies with this process. */
export async function startSerf(name: string, options: SerfOptions = {}) {
  const program = [...(options.wrapper ?? []), join(await unpackPackages(["serf"], process.env), "usr/bin/serf")];
  const rpc = options.rpc ?? `127.0.0.1:${await freePort()}`;
  const bind = `127.0.0.1:${await freePort()}`;
  const args = ["agent", "-node", name, "-bind", bind, "-rpc-addr", rpc, ...(options.args ?? [])];
  const agent = spawn("setpriv", ["--pdeathsig", "KILL", ...program, ...args]);
  const ended = once(agent, "close");
  let log = "";
  for (const stream of [agent.stdout, agent.stderr]) stream.on("data", (text) => (log += text));
  await waitFor(`Serf's agent ${name}`, 60, () => {
    if (agent.exitCode !== null) throw new Error(log);
    return log.includes("Serf agent running");
  });

  /** Runs Serf's own command against this agent. */
  const serf = (command: string, ...rest: string[]) => run([...program, command, "-rpc-addr", rpc, ...rest]);
  if (options.join) await serf("join", options.join);
  return {
    name,
    rpc,
    bind,
    env: { SERF_RPC_ADDR: rpc },
    serf,
    /** The members as this agent sees them. */
    async members(): Promise<{ name: string; status: string; tags: Record<string, string> }[]> {
      return JSON.parse(await serf("members", "-format", "json")).members;
    },
    /** As a power cut would, with no goodbye. */
    async stop() {
      agent.kill("SIGKILL");
      await ended;
    },
  };
}
