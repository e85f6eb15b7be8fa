import { copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { openTenantLog } from "../../audit/locate";
import { directory } from "../../host/steps";
import { failureOfLastRun, phaseOfLastRun, serverIn } from "../../state/history";
import { recordIntent, recordOutcome } from "../../state/journal";
import { historyOf } from "../../state/record";
import { listTenants } from "../../tenants/status";
import { newHome, stepResult } from "../tenants/operation-support";

function tenant(home = newHome()) {
  const env = { HIVEFORGE_HOME: home, HIVEFORGE_AUDIT_KEY: "the key of these tests" };
  const log = openTenantLog("acme", env);
  const begin = (server: string, name: string) =>
    recordIntent(log, server, { name, steps: [directory("/srv", "0700")], secrets: [] });
  const end = (server: string, phase: string, changes = {}, error?: string) =>
    recordOutcome(log, { server, phase, steps: [stepResult("directory /srv", changes)], error });
  const history = () => historyOf(log, env);
  const replace = (path: string, from: string, to: string) => {
    expect(readFileSync(path, "utf8")).toContain(from);
    writeFileSync(path, readFileSync(path, "utf8").replace(from, to));
  };
  const port = async (server = "web") => serverIn(await history(), server)?.sshPort;
  return { env, log, begin, end, history, port, replace, record: join(home, "records", "acme.json") };
}

describe("a tenant's record", () => {
  it("knows a server's SSH port only while nothing may have moved it since", async () => {
    const { log, begin, end, port } = tenant();
    await end("web", "hardening", { facts: { sshPort: "2222" } });
    await begin("other", "hardening");
    expect([await port(), await port("other")]).toEqual([2222, undefined]);
    await begin("web", "hardening");
    expect(await port()).toBeUndefined();
    await end("web", "hardening", { facts: { sshPort: "22" } });
    expect(await port()).toBe(22);
    await log.append({ kind: "destroy", event: "started" });
    expect(await port()).toBeUndefined();
  });

  it("names the first phase that failed, with its command, until that is started again", async () => {
    const { log, begin, end, history } = tenant();
    await log.append({ kind: "run", event: "started" });
    for (const server of ["web", "db"]) await begin(server, "services");
    for (const server of ["db", "web"]) await end(server, "services", { exitCode: 1, output: "no room" }, "It failed.");
    expect(failureOfLastRun(await history())).toEqual({
      ...{ message: "It failed.", server: "db", phase: "services", step: "directory /srv" },
      ...{ command: "ensure_directory /srv 0700", output: "no room" },
    });
    await begin("db", "services");
    await end("db", "services");
    expect(failureOfLastRun(await history())?.server).toBe("web");
    expect(phaseOfLastRun(await history(), "db", "services")).toMatchObject({ status: "ok", steps: [{ exitCode: 0 }] });
  });

  it("keeps how the last run ended when the next is refused", async () => {
    const { log, history } = tenant();
    await log.append({ kind: "run", event: "finished", status: "FAILED", error: "no room", run: "one" });
    await log.append({ kind: "run", event: "started", run: "two" });
    expect((await history()).lastEvent?.run).toBe("two");
    await log.append({ kind: "run", event: "refused", run: "two" });
    expect((await history()).lastEvent).toMatchObject({ run: "one", status: "FAILED", error: "no room" });
  });

  it("is rebuilt the same when it is absent, behind, damaged or edited", async () => {
    const { begin, end, history, replace, record } = tenant();
    await begin("web", "ready");
    await history();
    copyFileSync(record, `${record}.old`);
    await end("web", "ready", { facts: { hostKey: "ssh-ed25519 ours" } });
    const right = await history();
    expect(serverIn(right, "web")?.hostKey).toBe("ssh-ed25519 ours");
    for (const harm of [
      () => rmSync(record),
      () => copyFileSync(`${record}.old`, record),
      () => writeFileSync(record, "{"),
      () => replace(record, "ssh-ed25519 ours", "ssh-ed25519 theirs"),
    ]) {
      harm();
      expect(await history()).toEqual(right);
    }
  });

  it("takes nothing from a line of the log that was edited, and trusts no port from before it", async () => {
    const { log, begin, end, history, port, replace } = tenant();
    await end("web", "hardening", { facts: { sshPort: "2222" } });
    await begin("web", "hardening");
    await end("db", "ready", { facts: { hostKey: "ssh-ed25519 ours" } });
    replace(log.path, '"kind":"intent"', '"kind":"ignore"');
    replace(log.path, "ssh-ed25519 ours", "ssh-ed25519 theirs");
    expect(await port()).toBeUndefined();
    expect(JSON.stringify(await history())).not.toContain("theirs");
  });

  it("starts anew when the log is another chain", async () => {
    const { log, end, port } = tenant();
    await end("web", "hardening", { facts: { sshPort: "2222" } });
    expect(await port()).toBe(2222);
    await log.restart({});
    for (const server of ["a", "b"]) await end(server, "hardening");
    expect(await port()).toBeUndefined();
  });

  it("does not hide an edit of the log from a listing, even one that keeps its size", async () => {
    const { env, log, replace } = tenant();
    await log.append({ kind: "run", event: "started", actor: "first" });
    await log.append({ kind: "destroy", event: "finished", status: "DESTROYED" });
    expect(await listTenants({ env })).toMatchObject([{ status: "DESTROYED", audit: { verdict: "intact" } }]);
    replace(log.path, "first", "other");
    expect(await listTenants({ env })).toMatchObject([{ audit: { ok: false, verdict: "altered" } }]);
  });
});
