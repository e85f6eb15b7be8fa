import { remote } from "@pulumi/command";
import * as pulumi from "@pulumi/pulumi";
import { isDeepStrictEqual } from "node:util";
import type { Anchor } from "../../audit/records";
import { redactText } from "../../audit/redact";
import { messageOf } from "../../core/errors";
import { underMocks } from "../../engine/sdk-internals";
import { planOf } from "../../host/keyring";
import { type PhaseName, phasesOf, planPhase } from "../../host/phases";
import { withDeadline } from "../../host/phases/control";
import { SPARE_PHASES, planSparePhase } from "../../host/phases/spare";
import { LAUNCHER, manifestOf } from "../../host/render";
import { type StepResult, parseReport } from "../../host/report";
import type { Phase } from "../../host/steps";
import type { DnsRecord } from "../../spec/dns-record";
import { runs } from "../../spec/roles";
import type { ServerSpec, TenantSpec } from "../../spec/types";
import { type Login, firstAnswering, firstWorking } from "../../ssh/client";
import { type SshTarget, opsLogin, possibleLogins } from "../../ssh/logins";
import { factsOf, inputFor } from "../../ssh/run-phase";
import { processScope } from "../../ssh/scope";
import { declareDynamic } from "../dynamic/declare";
import { phaseName } from "../resource-names";
import type { DeclaredServer } from "../servers";
import { type TenantContext, isRealUpdate, refuse } from "../tenant-context";
import { connectionOf } from "./connection";
import { PhaseHooks, type PhaseRun } from "./hooks";
import type { TimeLimit } from "./time-limit";
import type { UnloggedResults } from "./unlogged-results";

export interface DeclaredPhase {
  command: remote.Command;
  /** The audit entry, which the next phase waits for. */
  entry: pulumi.Resource & { anchor: pulumi.Output<Anchor> };
  steps: pulumi.Output<StepResult[]>;
}

export interface ChainRequest {
  machine: DeclaredServer;
  /** @default all that the server's role has */
  phases?: readonly PhaseName[];
  siblings: pulumi.Output<string[]>;
  records: pulumi.Output<DnsRecord[]>;
  cap: TimeLimit;
  unlogged: UnloggedResults;
  /** What must be serving before this server's services start. */
  servicesAfter: pulumi.Resource[];
  /** Told what each Command would run, by its name. */
  onPlanned(name: string, phase: Phase): void;
}

const BEFORE_THE_MOVE: readonly PhaseName[] = ["ready", "system", "packages", "hardening"];
/** With the plugin's back-off, at least the 15 minutes that creation and first boot may take. */
const FIRST_BOOT_DIALS = 180;

function serverIn(spec: TenantSpec, label: string): ServerSpec {
  return spec.servers.find((server) => server.label === label) ?? refuse(`The spec has no server "${label}".`);
}

/** The login that works now. A created server with no move or rotation under way has only one, which is not tried. */
async function workingLogin(server: ServerSpec, where: SshTarget): Promise<Pick<PhaseRun, "login" | "loginError">> {
  const logins = possibleLogins(server, where);
  const wanted = opsLogin(where, where.ports[0] as number);
  const isRotating = Boolean(where.retiredKeys?.length);
  if ((logins.length === 1 && !isRotating && !where.jump) || !isRealUpdate()) return { login: wanted };
  if (server.ssh) {
    return firstWorking(logins).then(
      (login) => ({ login }),
      (error: unknown) => ({ login: wanted, loginError: messageOf(error) }),
    );
  }
  // Its host key may not be pinned yet, so nothing is run. One that is still booting will come up as it is wanted.
  const finding = isRotating
    ? firstWorking(logins)
    : firstAnswering(where.host, where.ports).then(({ port }) => opsLogin(where, port));
  return { login: await finding.catch(() => wanted) };
}

/** Whether a login is by the tenant's key of today or by a retired one, as opposed to an owner's. */
function usesTenantKey({ privateKey }: Login, where: SshTarget): boolean {
  return (
    privateKey === where.tenantPrivateKey || (where.retiredKeys ?? []).some((key) => key.privateKey === privateKey)
  );
}

/** Declares one Command for each of a server's phases, each followed by its audit entry. */
export function declarePhases(context: TenantContext, request: ChainRequest): Map<PhaseName, DeclaredPhase> {
  const { machine, cap } = request;
  const { label } = machine;
  const hooks = new PhaseHooks(context, label, cap, request.unlogged);
  processScope.note = (message) => void pulumi.log.info(message, context.options.parent);
  const declared = new Map<PhaseName, DeclaredPhase>();
  const where = (hostKey: pulumi.Input<string | undefined>): pulumi.Output<SshTarget> =>
    pulumi.output({
      host: machine.host,
      ports: machine.sshPorts,
      nodePort: machine.nodePort,
      hostKey,
      jump: machine.jump,
      tenantPrivateKey: context.secretSpec.keyring.sshKey.privateKey,
      retiredKeys: context.retiredKeys,
    });
  const working = pulumi
    .all([context.secretSpec, where(machine.hostKey)])
    .apply(([{ spec }, known]) => workingLogin(serverIn(spec, machine.server.label), known));
  const { publicKey } = context.secretSpec.keyring.sshKey;
  const { spare } = context;
  let hostKey = machine.hostKey;

  for (const name of request.phases ?? (spare ? SPARE_PHASES : phasesOf(machine.server))) {
    const resourceName = phaseName(context.name, label, name);
    const earlier = [...declared.values()];
    const siblings = name === "services" ? request.siblings : pulumi.output<string[]>([]);
    const planned = pulumi
      .all([context.secretSpec, siblings, context.isSuspended])
      .apply(([{ spec, keyring }, addresses, isSuspended]) => {
        const plan = planOf(spec, serverIn(spec, machine.server.label), keyring, addresses);
        // The triggers are those of a tenant that is not suspended, so neither a suspend nor a resume reruns a phase.
        const usual = spare ? planSparePhase(name, plan, spare.images[label] ?? []) : planPhase(name, plan);
        const wanted = isSuspended ? planPhase(name, { ...plan, isSuspended }) : usual;
        const phase = name === "ready" ? withDeadline(wanted, cap.seconds) : wanted;
        request.onPlanned(resourceName, phase);
        // Wrapped, so that Pulumi passes it on as it is.
        return { phase: () => phase, manifest: manifestOf(usual, keyring.digestKey), secrets: keyring.values };
      });

    const firstContact = name === "ready" ? machine.firstContact : undefined;
    const records = name === "tls" ? request.records : undefined;
    const pinned = firstContact?.hostKey ?? hostKey ?? machine.spareHostKey;
    let phaseRun: PhaseRun;
    const prepared = pulumi
      .output({ planned, working, where: where(pinned), records, firstContact, publicKey })
      .apply((known) => {
        const settled = opsLogin(known.where, context.publicSpec.sshPort);
        const { retiredKeys: retired = [], tenantPrivateKey: privateKey } = known.where;
        const isEarly = BEFORE_THE_MOVE.includes(name);
        // A new key always runs hardening again, so a hook of one of these phases is sure to install it.
        const rotates =
          isEarly && name !== "ready" && retired.length > 0 && usesTenantKey(known.working.login, known.where);
        const login = isEarly
          ? { ...known.working.login, hostKey: known.where.hostKey, ...(rotates && { privateKey }) }
          : settled;
        const movesTo = name === "hardening" && !isDeepStrictEqual(login, settled) ? settled : undefined;
        phaseRun = {
          ...known.working,
          phase: known.planned.phase(),
          login,
          movesTo,
          rotation: rotates ? { publicKey: known.publicKey, retired } : undefined,
          verify: known.firstContact?.verify,
          records: known.records,
          localImages:
            name === "services" && runs(machine.server.role, "app") ? context.publicSpec.app.localImages : undefined,
          secrets: known.planned.secrets,
        };
        return { login, stdin: inputFor(login, phaseRun.phase, "apply") };
      });

    const triggers: pulumi.Input<unknown>[] = [{ server: machine.identity }];
    // The host key is learned once for each instance, so nothing else may run `ready` again.
    if (name !== "ready") triggers.push(pulumi.unsecret(planned.manifest));
    if (name === "healthcheck")
      triggers.push({ revision: context.revision, after: earlier.map(({ command }) => command.id) });

    const dialErrorLimit = name === "ready" && !machine.server.ssh ? FIRST_BOOT_DIALS : 10;
    const command = new remote.Command(
      resourceName,
      {
        connection: prepared.apply(({ login }) => connectionOf(login, dialErrorLimit)),
        create: LAUNCHER,
        stdin: pulumi.secret(prepared.stdin),
        triggers,
        addPreviousOutputInEnv: false,
        logging: "none",
      },
      {
        parent: context.options.parent,
        dependsOn: [
          ...earlier.slice(-1).map(({ entry }) => entry),
          ...(name === "services" ? request.servicesAfter : []),
        ],
        // The triggers alone decide whether a phase runs again. It is then replaced, which takes today's values of these.
        ignoreChanges: ["connection", "create", "stdin"],
        replaceOnChanges: ["*"],
        // A phase that fails stays marked in the stack, so it runs again even if the edit is taken back.
        deleteBeforeReplace: true,
        additionalSecretOutputs: ["stdout", "stderr"],
        hooks: underMocks() ? undefined : hooks.hooks(resourceName, () => phaseRun),
      },
    );

    const report = pulumi
      .all([command.stdout, planned.secrets])
      .apply(([stdout, secrets]) => redactText(stdout, secrets));
    const inputs = { slug: context.publicSpec.slug, server: label, phase: name, execution: command.id, report };
    const entry = declareDynamic("AuditEntry", resourceName, inputs, {
      parent: context.options.parent,
      additionalSecretOutputs: ["report"],
    });
    const steps = pulumi.unsecret(report.apply(parseReport));
    declared.set(name, { command, entry, steps });
    steps.apply(async (results) => {
      const warnings = hooks.started.has(name) ? results.flatMap((step) => step.warnings) : [];
      for (const warning of warnings) await pulumi.log.warn(`${label}: ${warning}`, context.options.parent);
    });

    if (name === "ready") {
      hostKey ??= steps.apply(
        (results) => factsOf(results).hostKey ?? refuse(`${label} reported no ed25519 host key.`),
      );
      steps.apply(() => cap.serverIsReady());
    }
  }
  return declared;
}
