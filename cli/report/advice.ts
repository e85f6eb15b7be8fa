import { isCommitted } from "../../spec/move";
import type { TenantResult } from "../../tenants/types";
import { type Line, type Span, bold, cyan, section } from "../output/text";

/** Which tenants a result is among, and so which flags a command needs to find it again. */
export interface Place {
  lab: boolean;
  dryRun?: boolean;
  /** The command that carries on after a failure. @default hiveforge up */
  again?: string;
}

export function suggest({ lab, dryRun }: Place, verb: string, slug: string): string {
  return `hiveforge ${verb} ${slug}${dryRun ? " --dry-run" : ""}${lab ? " --lab" : ""}`;
}

/** What an operator can do about a tenant in this state. */
export function nextSteps(result: TenantResult, place: Place): Line[] {
  const command = (verb: string): Span => cyan(suggest(place, verb, result.slug));
  const readLog = ["Read every command", command("audit show")];
  return section(bold("Next"), place.dryRun ? [readLog] : stepsFor(result, place, command, readLog));
}

function stepsFor(result: TenantResult, place: Place, command: (verb: string) => Span, readLog: Span[]): Span[][] {
  if (result.move && result.status !== "RUNNING") {
    const end = (flag: string): Span => cyan(suggest(place, "move", `${result.slug} --${flag}`));
    return [
      ...(result.move.stage === "abandoning" ? [] : [["Finish the move", end("finish")]]),
      ...(isCommitted(result.move) ? [] : [["Stay on the old server", end("abandon")]]),
      readLog,
    ];
  }
  if (result.leftovers.length > 0) {
    return [["Try the deletes again", command("destroy")], ["Or by hand", "in the cloud's console"], readLog];
  }
  const carryOn = ["Carry on", `fix the cause, then run \`${place.again ?? "hiveforge up"}\` again`];
  switch (result.status) {
    case "ACTIVE":
      return [
        // The lab's names resolve only inside it.
        ...(place.lab && result.url ? [["Fetch the page", cyan(`hiveforge lab exec -- curl ${result.url}`)]] : []),
        ...(result.url ? [["Get the credentials", command("credentials")]] : []),
        ["Log in", command("ssh")],
      ];
    case "SUSPENDED":
      // The message of a suspend or a resume that was cut short says which to run again.
      return [...(result.error ? [place.again ? carryOn : readLog] : []), ["Start its app", command("resume")]];
    case "FAILED":
      return [carryOn, ["Look around", command("ssh")], readLog, ["Tear it down", command("destroy")]];
    case "ROLLED_BACK":
      return [
        ["Try again", "fix the cause, then run `hiveforge up` again"],
        ["Keep the servers next time", cyan("--no-rollback")],
        readLog,
      ];
    case "RUNNING":
      return [["See how far it is", command("audit show")]];
    default:
      return [];
  }
}
