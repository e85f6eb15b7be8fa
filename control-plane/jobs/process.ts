import { type ChildProcess, spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { getPriority, setPriority } from "node:os";
import type { Progress } from "../../tenants/types";
import type { Plane } from "../plane";
import { scriptPath } from "../scripts";
import type { Answer, FromJob, Runner, Task, ToJob } from "./tasks";

/** Loading the SDK takes a second, so a process serves several tasks; but not so many that it grows. */
const MAX_TASKS = 100;
const IDLE_MS = 30_000;
/** Requests come before jobs. */
const NICER_BY = 10;
/** The SDK makes a great many short-lived promises, each with a stack trace that nobody reads here. */
const NODE_FLAGS = ["--min-semi-space-size=32", "--max-semi-space-size=64", "--stack-trace-limit=0"];

/** Runs tasks in a process of their own, which it starts when there is one to run. */
export class JobProcess implements Runner {
  private child?: ChildProcess;
  private tasks = 0;
  private idle?: NodeJS.Timeout;

  constructor(private readonly plane: Pick<Plane, "env" | "target">) {}

  async run(task: Task, onProgress: (event: Progress) => void): Promise<Answer> {
    clearTimeout(this.idle);
    const child = this.child?.connected ? this.child : this.start();
    const answer = await new Promise<Answer>((resolve) => {
      const finish = (outcome: Answer): void => {
        child.off("message", onMessage).off("exit", onExit).off("error", onError);
        resolve(outcome);
      };
      const onMessage = (said: FromJob): void => ("event" in said ? onProgress(said.event) : finish(said.answer));
      const onError = ({ message }: Error): void =>
        finish({ thrown: { message: `The job's process failed: ${message}` } });
      const onExit = (code: number | null, signal: string | null): void =>
        finish({ thrown: { message: `The job's process ended early, with ${signal ?? `exit code ${code}`}.` } });
      child.on("message", onMessage).on("exit", onExit).on("error", onError);
      this.send({ task });
    });
    if (++this.tasks >= MAX_TASKS) this.kill();
    else this.idle = setTimeout(() => this.kill(), IDLE_MS).unref();
    return answer;
  }

  abort(): void {
    this.send({ abort: true });
  }

  kill(): void {
    clearTimeout(this.idle);
    this.child?.kill("SIGKILL");
    this.child = undefined;
  }

  private send(message: ToJob): void {
    if (this.child?.connected) this.child.send(message);
  }

  private start(): ChildProcess {
    const { env, target } = this.plane;
    const words = [...NODE_FLAGS, scriptPath("jobs/child.js")];
    const { file, args } = target.command?.([process.execPath, ...words]) ?? { file: process.execPath, args: words };
    const child = spawn(file, args, {
      env,
      stdio: ["ignore", "ignore", "inherit", "ipc"],
      serialization: "advanced",
      // Out of the terminal's reach: Ctrl-C lets a job finish.
      detached: process.platform !== "win32",
    }).on("error", () => undefined);
    try {
      const niceness = Math.min(getPriority() + NICER_BY, 19);
      if (child.pid) setPriority(child.pid, niceness);
      // Linux may share the processors between sessions first, and a detached process has its own.
      if (child.pid && process.platform === "linux") writeFileSync(`/proc/${child.pid}/autogroup`, `${niceness}`);
    } catch {
      // It has ended already, which its task will report, or this kernel has no such groups.
    }
    this.tasks = 0;
    return (this.child = child);
  }
}
