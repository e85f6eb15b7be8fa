import { execFileSync } from "node:child_process";
import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished } from "vitest";
import { Secret } from "../../core/secret";
import { type Phase, type PhaseName, planPhase, type ServerPlan } from "../../host/phases";
import { confirmPhase } from "../../host/phases/control";
import { LAUNCHER, type Mode, renderInput } from "../../host/render";
import { parseReport, type StepResult } from "../../host/report";
import type { ExistingMachine, GuestInfo } from "../../lab";
import { namesOf } from "../../spec/hostnames";
import { folder, write } from "../spec/helpers";
import { lab, run } from "../support/lab";
import { planOf, userDataOf } from "./plans";

export interface Login {
  user: string;
  port: number;
  key?: string;
  password?: string;
}

export function makeKey(name: string) {
  const path = join(folder, name);
  execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-C", name, "-f", path]);
  return { path, line: readFileSync(`${path}.pub`, "utf8").trim() };
}

const tenantKey = makeKey("tenant");
const askpass = write("askpass", '#!/bin/sh\nprintf "%s\\n" "$PASSWORD"\n');
chmodSync(askpass, 0o700);

export const asOps = (port: number): Login => ({ user: "ops", port, key: tenantKey.path });

export function labPlan(keys: object, label?: string): ServerPlan {
  const { HIVEFORGE_ACME_DIRECTORY: acmeDirectory, HIVEFORGE_TRUSTED_CA: ca } = lab().env;
  const tls = { acmeDirectory, trustedCa: readFileSync(ca!, "utf8"), ...(keys as { tls?: object }).tls };
  return planOf({ baseDomain: "phases.test", ...keys, tls }, label, { tenantKey: tenantKey.line });
}

export const stepsThat = (status: StepResult["status"], results: StepResult[]) =>
  results.filter((result) => result.status === status).map(({ step }) => step);

/** A guest that takes phases over SSH as a server does, with no engine in between. It lasts for one test. */
export class Server {
  private constructor(readonly guest: GuestInfo) {}

  /** A concurrent test gives the `onTestFinished` of its context. */
  static async existing(machine: Partial<ExistingMachine>, atEnd = onTestFinished) {
    const guest = await lab().createMachine({ hostname: "server", ...machine });
    atEnd(() => lab().removeMachine(guest.id));
    return new Server(guest);
  }

  /** On Debian 13 unless told otherwise, as a new tenant's servers are. An existing one is on Debian 12. */
  static created(plan: ServerPlan, machine: Partial<ExistingMachine> = {}, atEnd = onTestFinished) {
    return Server.existing({ suite: "trixie", cloudInit: true, userData: userDataOf(plan).text, ...machine }, atEnd);
  }

  publish({ spec, server }: ServerPlan) {
    const records = namesOf(spec, server).map((name) => ({ name, type: "A" as const, content: this.guest.ipv4 }));
    return lab().setRecords(spec.baseDomain, records);
  }

  ssh({ user, port, key, password }: Login, command: string, input = "") {
    const options = [
      ...["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "LogLevel=ERROR", "ConnectTimeout=3"],
      ...["ServerAliveInterval=5", "IdentitiesOnly=yes", "NumberOfPasswordPrompts=1"],
      ...(key ? ["BatchMode=yes", `IdentityFile=${key}`] : ["PubkeyAuthentication=no"]),
    ].flatMap((option) => ["-o", option]);
    const env = { SSH_ASKPASS: askpass, SSH_ASKPASS_REQUIRE: "force", PASSWORD: password };
    return run(["ssh", "-F", "none", ...options, "-p", `${port}`, `${user}@${this.guest.ipv4}`, command], {
      env,
      input,
    });
  }

  admits = async (login: Login) => (await this.ssh(login, "true")).code === 0;

  async send(login: Login, phase: Phase, mode: Mode = "apply") {
    const sudoPassword = login.password === undefined ? undefined : new Secret(login.password);
    const { stdout } = await this.ssh(login, LAUNCHER, renderInput(phase, { mode, sudoPassword }));
    return parseReport(stdout);
  }

  /** Runs phases, knocking during hardening as a real run does, and expects every step to be run and none to fail. */
  async converge(login: Login, plan: ServerPlan, names: readonly PhaseName[], mode: Mode = "apply") {
    const results: StepResult[] = [];
    for (const name of names) {
      const phase = planPhase(name, plan);
      const moves = name === "hardening" && mode === "apply";
      const sent = this.send(login, phase, mode);
      const report = await (moves ? this.knockDuring(sent, plan.spec.sshPort) : sent);
      expect(report.filter(({ status }) => status === "failed")).toEqual([]);
      expect(report.map(({ step }) => step)).toEqual(phase.steps.map(({ id }) => id));
      if (moves) login = asOps(plan.spec.sshPort);
      results.push(...report);
    }
    return results;
  }

  /** Runs a script as root on the console, and returns its output. */
  async shell(script: string) {
    const { code, stdout, stderr } = await lab().guestExec(this.guest.id, ["bash", "-ec", script]);
    expect(code, `${script}\n${stdout}${stderr}`).toBe(0);
    return stdout.trim();
  }

  async isOpen(port: number, address = this.guest.ipv4) {
    return (await run(["timeout", "2", "bash", "-c", `</dev/tcp/${address}/${port}`], { from: "peer" })).code === 0;
  }

  private async knockDuring<T>(work: Promise<T>, port: number) {
    const done = work.then(() => true);
    while (!(await Promise.race([done, sleep(1000, false)]))) await this.send(asOps(port), confirmPhase(port));
    return work;
  }
}
