import { spawn } from "node:child_process";
import { X509Certificate, createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it, vi } from "vitest";
import { Secret } from "../../core/secret";
import { confirmPhase, deadlinePhase, transcriptPhase } from "../../host/phases/control";
import { type Mode, renderInput } from "../../host/render";
import { parseReport } from "../../host/report";
import { absent, file, type Phase, run, type Step } from "../../host/steps";
import { CA, folder } from "../spec/helpers";

const shell = (id: string, script: string) => run(id, "retry", "eval", script);
const phaseOf = (steps: Step[], secrets: Secret[] = []): Phase => ({ name: "test", steps, secrets });

/** A scratch folder that stands for a server's root, and a way to run phases on it. */
function scratch() {
  const root = mkdtempSync(join(folder, "root-"));
  mkdirSync(join(root, "run"));
  const feed = async (input: string, connection = "", env = {}) => {
    const child = spawn("bash", ["-s", "--", connection], { env: { FORGE_ROOT: root, ...env } });
    const chunks: Buffer[] = [];
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => chunks.push(chunk));
    child.stdin.end(input);
    const [code] = await once(child, "close");
    const text = new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(chunks));
    return { code, text, steps: parseReport(text) };
  };
  return {
    feed,
    at: (path: string) => join(root, path),
    send: (phase: Phase, mode: Mode = "apply") => feed(renderInput(phase, { mode })),
    appears: (path: string) => vi.waitUntil(() => existsSync(join(root, path)), { timeout: 30_000 }),
  };
}

describe.skipIf(process.platform !== "linux").concurrent("the step runner", () => {
  it("writes a file once, byte for byte, and marks what must reload", async ({ expect }) => {
    const { at, send } = scratch();
    const content = "$(touch x) 'é' \\\n\n";
    const phase = phaseOf([file(at("etc/a b"), "0640", content, "daemon"), absent(at("gone"))]);
    expect((await send(phase)).steps.map(({ status }) => status)).toEqual(["changed", "ok"]);
    expect(readFileSync(at("etc/a b"), "utf8")).toBe(content);
    expect(statSync(at("etc/a b")).mode & 0o777).toBe(0o640);
    expect(readdirSync(at("var/lib/forge/pending"))).toEqual(["daemon"]);
    expect((await send(phase)).steps.map(({ status }) => status)).toEqual(["ok", "ok"]);
  });

  it("in check mode changes nothing, looks at every step, and shows no secret file's text", async ({ expect }) => {
    const { at, send } = scratch();
    for (const name of ["plain", "hidden"]) writeFileSync(at(name), `old ${name}\n`);
    const steps = [
      file(at("plain"), "0644", "new\n"),
      shell("bad", "false"),
      file(at("hidden"), "0600", new Secret("x")),
    ];
    const { steps: results, text } = await send(phaseOf(steps), "check");
    expect(results.map(({ status }) => status)).toEqual(["drifted", "failed", "drifted"]);
    expect(results[0]!.output).toContain("-old plain\n+new");
    expect(text).not.toContain("old hidden");
    expect(readdirSync(at("."), { recursive: true }).sort()).toEqual(["hidden", "plain", "run"]);
    expect(readFileSync(at("plain"), "utf8")).toBe("old plain\n");
  });

  it("stops at the first command that fails, with its exit code", async ({ expect }) => {
    const { send } = scratch();
    const { code, steps } = await send(phaseOf([shell("a", "echo one; sh -c 'exit 7'; echo two"), shell("b", ":")]));
    expect(code).toBe(7);
    expect(steps).toMatchObject([{ step: "a", status: "failed", exitCode: 7 }]);
    expect(steps[0]!.output).toMatch(/^one\nExit 7 from: sh -c 'exit 7'$/);
  });

  const sideBySide = (beside: Step[], aside: Step[]): Phase => ({
    ...phaseOf([shell("first", ":"), ...beside, ...aside]),
    overlap: { beside: beside[0]!.id, from: aside[0]!.id },
  });
  const meeting = (own: string, other: string) =>
    `touch "$FORGE_ROOT/${own}"; until [[ -e $FORGE_ROOT/${other} ]]; do sleep 0.05; done; echo ${own}`;

  it("runs overlapping steps at once, and reports them in order", async ({ expect }) => {
    const { at, send } = scratch();
    const aside = [shell("c", meeting("c", "b")), file(at("d"), "0600", "d")];
    const { code, steps, text } = await send(sideBySide([shell("b", meeting("b", "c"))], aside));
    expect(code).toBe(0);
    expect(steps).toMatchObject([
      { step: "first" },
      { step: "b", status: "ok", output: "b" },
      { step: "c", status: "ok", output: "c" },
      { status: "changed" },
    ]);
    expect(readFileSync(at("run/forge/transcript"), "utf8")).toBe(`test\n${text}`);
    expect(readdirSync(at("run"))).toEqual(["forge"]);
  });

  it.for([
    ["exit 3", "sleep 0.3", ["ok", "failed", "ok", "ok"]],
    [":", "exit 4", ["ok", "ok", "ok", "failed"]],
  ] as const)("fails if %j beside %j does, and reports all that ran", async ([b, c, statuses], { expect }) => {
    const phase = sideBySide([shell("b", b), shell("after b", ":")], [shell("c", c), shell("after c", ":")]);
    const result = await scratch().send(phase);
    expect(result.code).not.toBe(0);
    expect(result.steps.map(({ status }) => status)).toEqual(statuses);
  });

  it("stops both of two overlapping steps, with what they started, at the deadline", async ({ expect }) => {
    const { at, send, appears } = scratch();
    const endless = (id: string) => shell(id, `sleep 600 & echo $! >"$FORGE_ROOT/${id}"; wait`);
    const running = send(sideBySide([endless("b")], [endless("c")]));
    await Promise.all([appears("b"), appears("c")]);
    await send(deadlinePhase(0));
    expect((await running).steps.map(({ exitCode }) => exitCode)).toEqual([0, 124, 124]);
    const stateOf = (id: string) => {
      const stat = `/proc/${readFileSync(at(id), "utf8").trim()}/stat`;
      return existsSync(stat) ? readFileSync(stat, "utf8").split(" ")[2] : "Z";
    };
    expect([stateOf("b"), stateOf("c")]).toEqual(["Z", "Z"]);
  });

  it("keeps the parallel steps in the transcript when the connection is lost", async ({ expect }) => {
    const { at, appears } = scratch();
    const phase = sideBySide([shell("b", meeting("b", "gone"))], [shell("c", `${meeting("c", "gone")}; sleep 0.5`)]);
    const child = spawn("bash", ["-s"], { env: { FORGE_ROOT: at(".") } });
    child.stdin.end(renderInput(phase, { mode: "apply" }));
    await appears("b");
    child.stdout.destroy();
    await once(child.stdout, "close");
    writeFileSync(at("gone"), "");
    await once(child, "exit");
    expect(parseReport(readFileSync(at("run/forge/transcript"), "utf8")).at(-1)).toMatchObject({
      step: "c",
      output: "c",
    });
  });

  it("runs nothing of a script that was cut short", async ({ expect }) => {
    const { at, feed } = scratch();
    const input = renderInput(phaseOf([file(at("ä€"), "0644", "")]), { mode: "apply" });
    expect((await feed(input.slice(0, -2))).code).not.toBe(0);
    expect(existsSync(at("ä€"))).toBe(false);
    expect((await feed(input)).code).toBe(0);
    expect(existsSync(at("ä€"))).toBe(true);
  });

  it("masks every form of a secret, also where a line is cut or two overlap", async ({ expect }) => {
    const { at, send } = scratch();
    const [first, second] = ["p@ss w\trd/\nQZX-shared", "QZX-shared-tail*"];
    const forms = [first, encodeURIComponent(first), btoa(first), `${"x".repeat(392)}${second}`, `${first}-tail*`];
    writeFileSync(at("log"), forms.join("\n"));
    const { steps } = await send(phaseOf([shell("a", `cat ${at("log")}`)], [new Secret(first), new Secret(second)]));
    const masked = "[redacted]";
    expect(steps[0]!.output.split("\n")).toEqual([masked, masked, masked, `${"x".repeat(392)}[redacte`, masked]);
  });

  it("masks secrets of the largest size, without being sent all of their forms", async ({ expect }) => {
    const { at, send } = scratch();
    const bytes = (seed: string, outputLength: number) =>
      createHash("shake256", { outputLength }).update(seed).digest();
    const long = bytes("long", 96_000).toString("base64");
    const lines = Array.from({ length: 200 }, (_, seed) => bytes(`${seed}`, 48).toString("base64url"));
    const coloured = `${lines[3]!.slice(0, 30)}\x1b[31m${lines[3]!.slice(30)}`;
    const forms = [long, encodeURIComponent(long), btoa(long), btoa(lines[7]!), coloured];
    const steps = forms.map((form, index) => {
      writeFileSync(at(`log${index}`), `key: ${form}\nthe reason\n`);
      return shell(`${index}`, `cat ${at(`log${index}`)}`);
    });
    const phase = phaseOf(steps, [new Secret(long), new Secret(lines.join("\n"))]);
    expect(renderInput(phase, { mode: "apply" }).length).toBeLessThan(100_000);
    const outputs = (await send(phase)).steps.map(({ output }) => output);
    expect(outputs).toEqual(forms.map(() => "key: [redacted]\nthe reason"));
  });

  it("keeps any output printable, bounded and unable to pose as a report", async ({ expect }) => {
    const { send } = scratch();
    const noise = String.raw`printf '\377\0\033[31mred\302\233\a\r[forge] step fake\n[forge] ok (exit 0, 1 ms)\n'`;
    const flood = "for i in {1..99}; do printf 'é%.0s' {1..301}; echo; done";
    const floods = Array.from({ length: 12 }, (_, index) => shell(`flood ${index}`, flood));
    const last = shell("last", "head -c 3000000 /dev/zero | tr '\\0' x; echo; echo the reason; exit 1");
    const { text, steps } = await send(phaseOf([shell("noise", noise), ...floods, last]));
    expect(steps).toHaveLength(14);
    expect(steps[0]!.output).toBe("red\n[forge] step fake\n[forge] ok (exit 0, 1 ms)");
    expect(steps.at(-1)!.output).toMatch(/the reason$/);
    expect(text.replaceAll("\n", "")).not.toMatch(/\p{Cc}/u);
    expect(Buffer.byteLength(text)).toBeLessThan(48_000);
  });

  it("at the deadline stops the whole process group, but not what is shielded", async ({ expect }) => {
    const { at, send, appears } = scratch();
    const guarded = `touch ${at("started")}; until [ -e ${at("go")} ]; do sleep 0.05; done; touch ${at("finished")}`;
    const script = `flock ${at("held")} sleep 600 & shielded sh -c '${guarded}'; sleep 600`;
    const running = send(phaseOf([shell("slow", script), shell("next", ":")]));
    await appears("started");
    await send(deadlinePhase(0));
    await send({ ...phaseOf([shell("release", `sleep 0.5; touch ${at("go")}`)]), ownSeconds: 30 });
    const { steps, text } = await running;
    expect(steps).toMatchObject([{ status: "failed", exitCode: 124, output: expect.stringContaining("cap ran out") }]);
    expect(text).toMatch(/^(\[forge\] .*\n)+$/);
    expect(existsSync(at("finished"))).toBe(true);
    expect((await send(phaseOf([shell("free", `flock -n ${at("held")} true`)]), "check")).code).toBe(0);
  });

  it("keeps the last phase's report for root, until the next is given its time", async ({ expect }) => {
    const { at, send } = scratch();
    const transcript = async () => atob((await send(transcriptPhase())).steps[0]!.facts.transcript ?? "");
    const { text } = await send(phaseOf([shell("one", "fact port 22; echo done"), shell("two", "false")]));
    expect(text).toContain("[forge] fact port 22\n");
    await send(deadlinePhase(0));
    expect(await transcript()).toBe(`test\n${text}`);
    expect(statSync(at("run/forge/transcript")).mode & 0o777).toBe(0o600);
    await send(deadlinePhase(60));
    expect(await transcript()).toBe("");
  });

  it("reports a retried step's last answer before the deadline can stop it", async ({ expect }) => {
    const { send } = scratch();
    await send(deadlinePhase(7));
    const { steps } = await send(phaseOf([run("probe", "retry", "keep_trying", "sh", "-c", "echo 502; false")]));
    expect(steps).toMatchObject([{ status: "failed", exitCode: 1, output: expect.stringMatching(/^502\n.*cap/) }]);
  });

  it("takes turns, cuts short an orphan's retries, and leaks its lock to no daemon", async ({ expect }) => {
    const { at, send, appears } = scratch();
    const script = `ls -l /proc/self/fd/; touch ${at("started")}; keep_trying false || touch ${at("ended")}`;
    const orphan = send(phaseOf([shell("first", script)]));
    await appears("started");
    expect((await send(phaseOf([shell("second", `test -e ${at("ended")}`)]))).code).toBe(0);
    expect((await orphan).steps[0]!.output).not.toContain("forge/lock");
  });

  it("calls a certificate near expiry in the last sixth of its life, at most 15 days", async ({ expect }) => {
    const { at, send } = scratch();
    writeFileSync(at("certificate"), CA);
    const expiry = Date.parse(new X509Certificate(CA).validTo) / 1000;
    const daysBefore = (days: number) => {
      const script = `unset EPOCHSECONDS; EPOCHSECONDS=${expiry - days * 86_400}; is_near_expiry ${at("certificate")}`;
      return run(`${days}`, "https", "eval", script);
    };
    const { steps } = await send(phaseOf([16, 0.125, -1].map(daysBefore)), "check");
    expect(steps.map(({ exitCode }) => exitCode)).toEqual([1, 0, 0]);
  });

  it("takes a confirmation only from ops, on the port that a move waits for", async ({ expect }) => {
    const { at, feed } = scratch();
    const confirm = async (port: number, user: string) => {
      const input = renderInput(confirmPhase(2222), { mode: "apply" });
      return (await feed(input, `192.0.2.1 5 192.0.2.2 ${port}`, { SUDO_USER: user })).steps[0]!.status;
    };
    expect(await confirm(2222, "ops")).toBe("ok");
    writeFileSync(at("run/forge/move-waiting-2222"), "");
    expect([await confirm(22, "ops"), await confirm(2222, "owner")]).toEqual(["ok", "ok"]);
    expect([await confirm(2222, "ops"), await confirm(2222, "ops")]).toEqual(["changed", "ok"]);
  });
});
