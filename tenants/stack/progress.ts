import { COMMAND_TYPE, DEFAULT_TENANT_NAME, TENANT_TYPE } from "../../components/resource-names";
import { nameOf, typeOf } from "../../engine/checkpoint";
import type { EngineEvent } from "../../engine/events";
import type { Progress } from "../types";
import { cloudKindOf } from "./state";

const ACTIONS: Record<string, string> = {
  create: "create",
  "create-replacement": "create",
  update: "update",
  delete: "delete",
  "delete-replaced": "delete",
};

/**
 * What to show a user of one of the engine's events, if anything.
 * @param tenantName The prefix of the tenant's resource names.
 */
export function progressIn(event: EngineEvent, tenantName = DEFAULT_TENANT_NAME): Progress | undefined {
  const type = typeOf(event.urn);
  if (event.kind === "diagnostic") {
    const shown = ({ warning: "warning", info: "note" } as const)[event.severity];
    return shown && type === TENANT_TYPE ? { type: shown, message: event.message } : undefined;
  }
  const { op, stage, inputs } = event;
  const [action, subject, name] = [ACTIONS[op], cloudKindOf(type), nameOf(event.urn).slice(tenantName.length + 1)];
  if (subject && action) {
    const label = subject.kind === "record" ? `${inputs.type} ${inputs.name}` : name;
    return { type: "resource", state: stage, action, what: `${subject.cloud} ${subject.kind} ${label}`.trim() };
  }
  const [, server, phase] = (type === COMMAND_TYPE && /^(.+)-([a-z]+)$/.exec(name)) || [];
  if (!server || !phase || (op === "same" ? stage !== "done" : action !== "create")) return undefined;
  return { type: "phase", state: op === "same" ? "unchanged" : stage === "done" ? "ok" : stage, server, phase };
}
