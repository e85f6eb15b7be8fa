import { join } from "node:path";
import { catchInterruptions } from "../../enrollment/window/interruptions";
import { runEnrollmentDemo } from "../../lab/demo/enrollment";
import { bringLabUp } from "../in-lab";
import type { Invocation } from "../invocation";
import { bold, green } from "../output/text";

export async function showDemo(invocation: Invocation): Promise<void> {
  const { out, env } = invocation;
  await runEnrollmentDemo(await bringLabUp(invocation), env, {
    programs: { hiveforge: join(__dirname, "../main.js"), "hiveforge-admin": join(__dirname, "../admin/main.js") },
    heading: (text) => out.lines(["", bold(text)]),
    say: (line) => out.line(line),
    signal: catchInterruptions().signal,
  });
  out.lines(["", [green("✓"), " That is the whole story. `hiveforge lab down` removes the lab."]]);
}
