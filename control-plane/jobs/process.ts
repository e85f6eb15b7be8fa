import { writeFileSync } from "node:fs";
import { getPriority, setPriority } from "node:os";
import { messageOf } from "../../core/errors";
import { type Child, start } from "../../core/process";
import type { Progress } from "../../tenants/types";
import type { Plane } from "../plane";
import { scriptPath } from "../scripts";
import type { Answer, FromJob, Query, Runner, Task, ToJob } from "./tasks";

/** Loading the SDK takes a second, so a process serves several tasks; but not so many that it grows. */
const MAX_TASKS = 100;
const IDLE_MS = 30_000;
/** Jobs get a lower priority than requests, for the p99 of accepting an order in docs/control-plane.md. */
const NICER_BY = 10;

/** Runs tasks in a process of their own, which it starts when there is one to run. */
export class JobProcess implements Runner {
  private child?: Child;
  private env?: Plane["env"];
  private tasks = 0;
  private idle?: NodeJS.Timeout;

  constructor(private readonly plane: Pick<Plane, "env" | "target">) {}

  async run(task: Task | Query, onProgress: (event: Progress) => void): Promise<Answer> {
    clearTimeout(this.idle);
    // A rekey may have given this process another passphrase.
    if (this.env !== this.plane.env) this.kill();
    const child = this.child?.process.connected ? this.child : this.start();
    const answer = await new Promise<Answer>((resolve) => {
      const fail = (how: string): void => resolve({ thrown: { message: `The job's process ${how}` } });
      child.process
        .removeAllListeners("message")
        .on("message", (said: FromJob) => ("event" in said ? onProgress(said.event) : resolve(said.answer)));
      child.ended.then(
        ({ code, signal }) => fail(`ended early, with ${signal ?? `exit code ${code}`}.`),
        (error: unknown) => fail(`failed: ${messageOf(error)}`),
      );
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
    this.child?.kill();
    this.child = undefined;
  }

  private send(message: ToJob): void {
    if (this.child?.process.connected) this.child.process.send(message);
  }

  private start(): Child {
    const { env, target } = this.plane;
    const argv = [process.execPath, scriptPath("jobs/child.js")];
    const child = start(target.command?.(argv) ?? argv, {
      env,
      stdio: ["ignore", "ignore", "inherit", "ipc"],
      serialization: "advanced",
      // If this worker dies, another takes the job over, and a rollback here would undo its work. This also detaches the
      // process from the terminal, so Ctrl-C lets a job finish.
      dieWithParent: true,
    });
    const { pid } = child.process;
    try {
      const niceness = Math.min(getPriority() + NICER_BY, 19);
      if (pid) setPriority(pid, niceness);
      // Linux may share the processors between sessions first, and a detached process has its own.
      if (pid && process.platform === "linux") writeFileSync(`/proc/${pid}/autogroup`, `${niceness}`);
    } catch {
      // It has ended already, which its task will report, or this kernel has no such groups.
    }
    this.tasks = 0;
    this.env = env;
    return (this.child = child);
  }
}
