import { messageOf } from "../../core/errors";
import { inspectionPhase, phasesOf, planPhase } from "../../host/phases";
import type { ServerPlan } from "../../host/plan";
import type { StepResult } from "../../host/report";
import type { Phase, Step } from "../../host/steps";
import type { ServerSpec } from "../../spec/types";
import { SshError } from "../../ssh/client";
import type { ProbeResult } from "../types";

export type FindingKind =
  | "unfinished"
  | "unreachable"
  | "host-key"
  | "probe"
  | "drift"
  | "certificate"
  | "disk"
  | "reboot"
  | "fingerprint"
  | "port"
  | "site";

export interface Finding {
  kind: FindingKind;
  /** Absent for one about the whole tenant. */
  server?: string;
  /** As `hardening: sshd`. */
  step?: string;
  /** What was seen, with a diff for a file that holds no secret. */
  detail: string;
  /** What mends it. */
  fix: string;
}

export interface ServerReport {
  probes: ProbeResult[];
  /** What is in order and still worth knowing: when certificates expire, and how full disks are. */
  notes: string[];
  findings: Finding[];
}

export const REPAIR = "Run `hiveforge up FILE --repair`.";

const AFTER_THE_RUN = "Check again when that run has ended.";

export function inUseFinding(slug: string, owner: string): Finding {
  const detail = `${slug} is in use by ${owner}, so its servers cannot be judged.`;
  return { kind: "unfinished", detail, fix: AFTER_THE_RUN };
}

/** Whether a check met another run, and so says nothing of the servers. */
export function wasInUse({ findings }: { findings: readonly Finding[] }): boolean {
  return findings.some(({ fix }) => fix === AFTER_THE_RUN);
}

/** By the step of the inspection that finds it. */
function inspected(step: string, slug: string, { label, ssh }: ServerSpec): Pick<Finding, "kind" | "fix"> | undefined {
  const closing = ssh
    ? "Close it on the server"
    : "`hiveforge up FILE --repair` removes a firewall rule; stop a container";
  const findings: Record<string, [FindingKind, string]> = {
    certificates: ["certificate", `${REPAIR} If that does not help, read the log of caddy or certbot on the server.`],
    domains: ["certificate", `The domain points here, so the log of caddy on the server says why the CA refuses.`],
    "disk space": ["disk", "Delete what is not needed, or move to a larger `plan`."],
    "reboot due": ["reboot", `Run \`hiveforge reboot ${slug} ${label}\`.`],
    fingerprint: ["fingerprint", `${REPAIR} A changed \`cloudInit.overlay\` takes a new server.`],
    "open ports": ["port", `${closing} yourself. If the port is wanted, list it in \`openPorts\`.`],
  };
  const found = findings[step];
  return found && { kind: found[0], fix: found[1] };
}

/** All that is looked at, as one phase for one connection. Each step's id starts with the name of its own phase. */
export function checkPhase(plan: ServerPlan): Phase {
  const names = phasesOf(plan.server).filter((name) => name !== "ready");
  const phases = [...names.map((name) => planPhase(name, plan)), inspectionPhase(plan)];
  const steps = phases.flatMap(({ name, steps }) => steps.map((step) => ({ ...step, id: `${name}: ${step.id}` })));
  return {
    name: "check",
    // The inspection reports a due reboot.
    steps: steps.filter(({ id }) => id !== "system: reboot due"),
    secrets: [...new Set(phases.flatMap(({ secrets }) => secrets))],
  };
}

/** The steps that may run on a second connection. The others call iptables, which two programs cannot always do at once. */
export function sparesTheFirewall({ id }: Step): boolean {
  return /^(system|packages|tls|healthcheck): |^inspection: (certificates|domains)$/.test(id);
}

export function reportOf(slug: string, server: ServerSpec, phase: Phase, results: readonly StepResult[]): ServerReport {
  const report: ServerReport = { probes: [], notes: [], findings: [] };
  for (const { step, status, output, exitCode } of results) {
    const [, part, name = ""] = /^(\w+): (.*)$/.exec(step) ?? [];
    const ok = status === "ok";
    if (part === "healthcheck") report.probes.push({ name, ok, detail: output });
    if (ok && part === "inspection" && output) report.notes.push(...output.split("\n"));
    if (ok) continue;
    const meaning = part === "inspection" ? inspected(name, slug, server) : undefined;
    report.findings.push({
      ...(meaning ?? { kind: part === "healthcheck" ? "probe" : "drift", fix: REPAIR }),
      server: server.label,
      step,
      detail: output || `It ended with exit code ${exitCode}.`,
    });
  }
  const unseen = phase.steps.filter(({ id }) => !results.some(({ step }) => step === id));
  if (unseen.length > 0) {
    const detail = `The check stopped before "${unseen[0]?.id}", so ${unseen.length} of its steps were not looked at.`;
    report.findings.push({ kind: "unfinished", server: server.label, detail, fix: "Run the check again." });
  }
  return report;
}

/** For a server on which nothing could be run. */
export function obstacleFinding({ label, ssh, node }: ServerSpec, error: unknown): Finding {
  const seen = { server: label, detail: messageOf(error) };
  const rebuild = `\`hiveforge up FILE --allow-replace ${label}\``;
  if (error instanceof SshError && error.reason === "host-key") {
    const fix = ssh
      ? `If the new key is right, ${node ? `revoke ${node}, enroll it again` : "put it in `ssh.hostKey`"} and run \`hiveforge up FILE\`.`
      : `Put the old host key back on its console. Or delete the instance, and ${rebuild} builds an empty one.`;
    return { kind: "host-key", ...seen, fix };
  }
  if (error instanceof SshError && (error.reason === "agent" || error.reason === "jump")) {
    return { kind: "unreachable", ...seen, fix: "The server itself was not asked. Mend that, and check again." };
  }
  const fix = "See on its console that it runs, and that sshd, the firewalls and sudo let ops in.";
  return { kind: "unreachable", ...seen, fix: ssh ? fix : `${fix} If it was deleted, ${rebuild} builds an empty one.` };
}
