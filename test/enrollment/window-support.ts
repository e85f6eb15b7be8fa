import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "vitest";
import { lockHolder } from "../../core/file-lock";
import { capture, run } from "../../core/process";
import { waitFor } from "../../core/retry";
import { parseEndpoint } from "../../enrollment/endpoint";
import { loadOrganisation } from "../../enrollment/organisation/file";
import { gatewayLock, organisationFile } from "../../enrollment/paths";
import { enrollmentLog } from "../../enrollment/state";
import { reviewNodes } from "../../enrollment/trust/review";
import { mintCloudToken } from "../../enrollment/window/client";
import { closeWindow } from "../../enrollment/window/close";
import { stateOf } from "../../enrollment/window/state";
import type { WindowStatus } from "../../enrollment/window/types";
import { PIN, Reader, SoftToken } from "../support/softhsm";

export const DIST = join(__dirname, "../../dist");
const [HIVEFORGE, ADMIN] = ["cli/main.js", "cli/admin/main.js"];

const workstations: Workstation[] = [];

/** An admin's machine: a home, a tmpfs and a token reader of its own, and the real executables. */
export class Workstation {
  readonly folder = mkdtempSync(join(tmpdir(), "hf-workstation-"));
  readonly tmpfs = mkdtempSync("/dev/shm/hf-workstation-");
  readonly reader = new Reader();
  readonly env: Record<string, string | undefined>;
  readonly stores = ["a", "b", "c"].map((name) => join(this.folder, `store-${name}`));
  /** The build that is installed here. */
  dist = DIST;
  /** A command that takes its programs into another network. */
  wrapper: string[] = [];
  readonly #windows: ChildProcess[] = [];

  /** @param settings With `SERF_RPC_ADDR` among them, its windows are announced. */
  constructor(settings: Record<string, string> = {}) {
    const places = { HIVEFORGE_HOME: join(this.folder, "home"), HIVEFORGE_TMPFS: this.tmpfs, TMPDIR: this.folder };
    this.env = { PATH: process.env.PATH, ...places, ...this.reader.env, ...settings };
    workstations.push(this);
  }

  get record() {
    return organisationFile(this.env);
  }

  /** Plugs in the token, and founds `acme` on any two of three folders unless `flags` name stores. */
  async found(token: SoftToken, ...flags: string[]) {
    token.plug(this.reader);
    const stores = flags.includes("--store") ? [] : this.stores.flatMap((store) => ["--store", store]);
    succeeded(await this.admin("create", "acme", "--admin", token.label, ...stores, ...flags, "--pin-stdin"));
    return this;
  }

  /** Founds `acme` with the card that this machine's settings reach, as alice's. */
  async foundWithCard() {
    const stores = this.stores.flatMap((store) => ["--store", store]);
    succeeded(await this.admin("create", "acme", "--admin", "alice", ...stores, "--pin-stdin"));
    return this;
  }

  /** Makes a new token an admin's. Gives the machine that it is plugged into, which has no record yet. */
  async addAdmin(name: string, settings: Record<string, string> = {}) {
    const theirs = new Workstation(settings);
    theirs.dist = this.dist;
    new SoftToken(name).plug(theirs.reader);
    writeFileSync(join(this.folder, "added.pem"), succeeded(await theirs.admin("certificate")));
    succeeded(await this.admin("add-admin", name, "added.pem", "--pin-stdin"));
    return theirs;
  }

  /** Enrolls a node through the window that is open here, by this build's agent. Gives the agent's folder. */
  async enrollNode(name: string) {
    const { token, address, fingerprint } = await mintCloudToken(this.env, { node: name });
    const [agent, dir] = [join(this.dist, "enrollment/agent/agent.sh"), join(this.folder, name)];
    const options = ["--gateway", address, "--fingerprint", fingerprint, "--token-file", "-", "--dir", dir];
    await run([...this.wrapper, "sh", agent, "enroll", ...options], { input: token });
    return dir;
  }

  /** Runs `enroll guard` until this machine is removed. */
  async guard(identity: string, listen = "127.0.0.1:0", ...flags: string[]) {
    const running = this.start("guard", "--identity", identity, "--listen", listen, ...flags);
    const [, node, host, port] = await waitFor("the guard", 90, () => {
      expect(running.child.exitCode, running.stderr).toBeNull();
      return /Guarding as (.+)@(.+):(\d+)/.exec(running.stderr) ?? undefined;
    });
    const stop = async () => void (await (running.child.kill(), running.code));
    return { node: node!, listening: { host: host!, port: Number(port) }, address: `${node}@${host}:${port}`, stop };
  }

  /** The members that have not moved to the CA in use. */
  onOldCa() {
    return reviewNodes(this.env, loadOrganisation(this.env)).flatMap(({ name, oldCa }) => (oldCa ? [name] : []));
  }

  /** Starts `hiveforge enroll`, whose standard error can be read while it runs. */
  start(...args: string[]) {
    const child = this.#spawn([HIVEFORGE, "enroll", ...args]);
    const running = { child, stderr: "", code: once(child, "close").then(([code]) => code as number | null) };
    child.stderr.on("data", (text) => (running.stderr += text));
    return running;
  }

  admin(...args: string[]) {
    return this.#run([ADMIN, ...args], PIN);
  }

  enroll(...args: string[]) {
    return this.#run([HIVEFORGE, "enroll", ...args], PIN);
  }

  /** Tries to open a window in the background, on loopback and with no tunnel. */
  tryOpen({ pin = PIN, flags = [] as string[] } = {}) {
    return this.#run([...this.#opening(flags), "--background"], pin);
  }

  async open(...flags: string[]): Promise<WindowStatus> {
    return JSON.parse(succeeded(await this.tryOpen({ flags })));
  }

  async openInForeground(...flags: string[]) {
    const child = this.#spawn(this.#opening(flags));
    const printed = { stdout: "", stderr: "" };
    child.stdout.on("data", (text) => (printed.stdout += text));
    child.stderr.on("data", (text) => (printed.stderr += text));
    child.stdin.end(`${PIN}\n`);
    const ended = once(child, "close").then(([code]) => ({ code: code as number | null, ...printed }));
    await waitFor("the window to open", 120, () => printed.stdout.endsWith("\n}\n") || child.exitCode !== null);
    const status: WindowStatus = JSON.parse(printed.stdout);
    expect(status, printed.stderr).toHaveProperty("open", true);
    return { status, child, ended };
  }

  async gatewayPid() {
    return (await lockHolder(gatewayLock(stateOf(this.env).folder)))?.pid;
  }

  lastEvent() {
    return enrollmentLog(stateOf(this.env)).findLast(() => true);
  }

  publish(...flags: string[]) {
    return this.admin("publish", ...flags, "--pin-stdin");
  }

  /** What a window says as it opens. */
  async warnings() {
    const { warnings } = await this.open();
    await closeWindow(this.env);
    return warnings.join("\n");
  }

  async remove() {
    await closeWindow(this.env);
    for (const child of this.#windows) child.kill("SIGKILL");
    for (const folder of [this.folder, this.tmpfs]) rmSync(folder, { recursive: true, force: true });
  }

  #opening(flags: string[]) {
    const announce = this.env.SERF_RPC_ADDR ? [] : ["--no-announce"];
    return [
      HIVEFORGE,
      "enroll",
      "open",
      "--listen",
      "127.0.0.1:0",
      "--no-tunnel",
      "--pin-stdin",
      "--json",
      ...announce,
      ...flags,
    ];
  }

  #command([program, ...args]: string[]) {
    return [...this.wrapper, process.execPath, join(this.dist, program!), ...args];
  }

  #spawn(argv: string[]) {
    const [file = "", ...args] = this.#command(argv);
    const child = spawn(file, args, { env: this.env });
    this.#windows.push(child);
    return child;
  }

  #run(argv: string[], pin: string) {
    return capture(this.#command(argv), { env: this.env, input: `${pin}\n`, cwd: this.folder });
  }
}

/** For an `afterAll`. */
export async function removeWorkstations() {
  await Promise.all(workstations.splice(0).map((workstation) => workstation.remove()));
}

/** What a command that must succeed printed. */
export function succeeded({ code, stdout, stderr }: { code: number; stdout: string; stderr: string }) {
  expect(code, stderr).toBe(0);
  return stdout;
}

export const listens = (address: string) => {
  const socket = connect(parseEndpoint(address, "address"));
  return once(socket, "connect")
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
};

/** The files of a store. */
export function objectsIn(store: string) {
  const [folder] = readdirSync(store);
  return readdirSync(join(store, folder!)).map((name) => join(store, folder!, name));
}

export const shardsIn = (store: string) => objectsIn(store).filter((path) => path.endsWith(".shard"));
export const recordIn = (store: string) => objectsIn(store).find((path) => path.endsWith("record.1"))!;

export async function without<T>(stores: string[], work: () => Promise<T>) {
  for (const store of stores) renameSync(store, `${store}.away`);
  return work().finally(() => stores.forEach((store) => renameSync(`${store}.away`, store)));
}
