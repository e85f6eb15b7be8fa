import type { EngineEvent, StepEventMetadata } from "@pulumi/pulumi/automation";
import { COMMAND_TYPE, DEFAULT_TENANT_NAME } from "../../components/resource-names";
import { type Diagnostic, describeErrors, textOf } from "../../engine/diagnostics";
import type { Session } from "../shared/session";
import { cloudKindOf, nameOf } from "./state";

type Stage = "started" | "done" | "failed";

const ACTIONS: Record<string, string> = {
  create: "create",
  "create-replacement": "create",
  update: "update",
  delete: "delete",
  "delete-replaced": "delete",
};

/** Turns the engine's events into progress, and keeps its errors. */
export class EventReader {
  /** The engine's own words, by the name of the resource that they are about. A failed Command's hold its output. */
  readonly errorsOf = new Map<string, string>();
  private readonly failures: Diagnostic[] = [];
  private readonly readyServers = new Set<string>();

  constructor(
    private readonly session: Pick<Session, "emit" | "note" | "warn">,
    /** The prefix of the tenant's resource names. */
    private readonly tenantName: string = DEFAULT_TENANT_NAME,
    private readonly watcher?: { onReady(servers: number): void; onResize(): void },
  ) {}

  get errors(): string[] {
    return describeErrors(this.failures, this.tenantName);
  }

  readonly read = (event: EngineEvent): void => {
    if (event.resourcePreEvent) this.step(event.resourcePreEvent.metadata, "started");
    if (event.resOutputsEvent) this.step(event.resOutputsEvent.metadata, "done");
    if (event.resOpFailedEvent) this.step(event.resOpFailedEvent.metadata, "failed");
    if (!event.diagnosticEvent) return;
    const { severity, urn = "" } = event.diagnosticEvent;
    const message = textOf(event.diagnosticEvent);
    if (severity === "error") {
      this.failures.push(event.diagnosticEvent);
      this.errorsOf.set(nameOf(urn), `${this.errorsOf.get(nameOf(urn)) ?? ""}${message}\n`);
    }
    if (!urn.split("::")[2]?.endsWith(":Tenant")) return;
    if (severity === "warning") this.session.warn(message);
    if (severity === "info") this.session.note(message);
  };

  private step({ op, type, urn, new: after, old }: StepEventMetadata, stage: Stage): void {
    const action = ACTIONS[op];
    const subject = cloudKindOf(type);
    if (subject && action) {
      if (subject.kind === "instance" && op === "update" && stage === "started") this.watcher?.onResize();
      const inputs = (after ?? old)?.inputs ?? {};
      const label = subject.kind === "record" ? `${inputs.type} ${inputs.name}` : this.localName(urn);
      this.session.emit({
        type: "resource",
        state: stage,
        action,
        what: `${subject.cloud} ${subject.kind} ${label}`.trim(),
      });
    }
    const [, server, phase] = (type === COMMAND_TYPE && /^(.+)-([a-z]+)$/.exec(this.localName(urn))) || [];
    if (!server || !phase || (op === "same" ? stage !== "done" : action !== "create")) return;
    const state = op === "same" ? "unchanged" : stage === "done" ? "ok" : stage;
    this.session.emit({ type: "phase", state, server, phase });
    if (phase === "ready" && stage === "done") this.watcher?.onReady(this.readyServers.add(server).size);
  }

  private localName(urn: string): string {
    return nameOf(urn).slice(this.tenantName.length + 1);
  }
}
