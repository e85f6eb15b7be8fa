import type { Answer, Runner, Task } from "../../control-plane/jobs/tasks";
import { Worker } from "../../control-plane/jobs/worker";
import { openPlane } from "../../control-plane/plane";
import type { TenantResult } from "../../tenants/types";
import { scratch } from "../support/tenants";
import { SHARED_KEYS } from "./support";

type Line = Answer | ((aborted: Promise<void>) => Promise<Answer>);

export const resultOf = (status: TenantResult["status"], more: Partial<TenantResult> = {}): Answer => ({
  result: { status, slug: "", url: null, servers: [], error: null, leftovers: [], warnings: [], ...more },
});

/** An answer that comes when the test says so. */
export function later() {
  let give!: (answer: Answer) => void;
  const answer = new Promise<Answer>((resolve) => (give = resolve));
  return { line: () => answer, give };
}

/** Stands in for the library, to end tasks in ways that a dry run cannot. A task with no line succeeds. */
export class Script {
  private readonly lines = new Map<string, Line[]>();
  private readonly done: Task[] = [];

  on(slug: string, kind: Task["kind"], ...lines: Line[]) {
    this.lines.set(`${slug} ${kind}`, lines);
  }

  /** The tasks that a tenant has had, but for the look at its slug. */
  tasksOf = (slug: string) => this.done.filter(({ spec, kind }) => spec.slug === slug && kind !== "look");
  kindsOf = (slug: string) => this.tasksOf(slug).map(({ kind }) => kind);

  runner = (): Runner => {
    let [abort, kill] = [() => {}, () => {}];
    return {
      abort: () => abort(),
      kill: () => kill(),
      run: async (task) => {
        this.done.push(task);
        const usual = task.kind === "up" ? resultOf("ACTIVE") : {};
        const line = this.lines.get(`${task.spec.slug} ${task.kind}`)?.shift() ?? usual;
        const killed = new Promise<Answer>((resolve) => (kill = () => resolve({ thrown: { message: "Killed." } })));
        return typeof line === "function"
          ? Promise.race([line(new Promise((resolve) => (abort = resolve))), killed])
          : line;
      },
    };
  };

  /** A real worker, on a machine of its own. */
  async worker(env: Record<string, string>) {
    const plane = await openPlane({
      env: { HIVEFORGE_HOME: scratch(), ...SHARED_KEYS, ...env },
      target: { mode: "dry-run" },
    });
    const worker = new Worker(plane, 16, this.runner);
    return { stop: (hurry = AbortSignal.abort()) => worker.stop(hurry).then(() => plane.close()) };
  }
}
