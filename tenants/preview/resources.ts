import { isDeepStrictEqual } from "node:util";
import { isMapping } from "../../core/data";
import { nameOf, typeOf } from "../../engine/checkpoint";
import { type PlannedStep, UNKNOWN_VALUE } from "../../engine/events";
import { cloudKindOf } from "../stack/state";
import { diffOf } from "./diff";
import type { ResourceChange } from "./types";

type Inputs = Record<string, unknown>;

/** Inputs that are not shown: the user-data and the root password are private, and the others mean nothing to a reviewer. */
const UNSHOWN =
  /^(__.*|metadatas|userData|rootPass|firewallIds?|sshKeys|booted|migrationType|keepDisk|interfaceGeneration)$/;
/** The rest of a record's inputs repeat what is set in the console, so a difference in them is no change. */
const SHOWN_OF_RECORD = ["name", "content", "zoneId"];

/** What the program gave. The bridge to Terraform lists under `__defaults` what a provider filled in. */
function given(inputs: Inputs): [string, unknown][] {
  const defaults = Array.isArray(inputs.__defaults) ? inputs.__defaults : [];
  return Object.entries(inputs).filter(([key]) => !UNSHOWN.test(key) && !defaults.includes(key));
}

function show(value: unknown): string {
  // The lists are sets, which a cloud gives back in an order of its own.
  if (Array.isArray(value)) return value.map(show).sort().join(", ");
  if (!isMapping(value)) return value === UNKNOWN_VALUE ? "(known once it runs)" : String(value ?? "");
  return given(value)
    .flatMap(([key, item]) => (show(item) ? `${key}=${show(item)}` : []))
    .join(" ");
}

function textOf(inputs: Inputs, kind: ResourceChange["kind"]): string {
  return given(inputs)
    .filter(([key]) => kind !== "record" || SHOWN_OF_RECORD.includes(key))
    .flatMap(([key, value]) =>
      (Array.isArray(value) && value.some(isMapping) ? value : [value]).flatMap((item) =>
        show(item) ? `${key}: ${show(item)}` : [],
      ),
    )
    .join("\n");
}

/** An input that keeps its value is no change, though `ignoreChanges` takes it off the list of defaults. */
function inputsDiff(before: Inputs = {}, after: Inputs = {}, kind: ResourceChange["kind"]): string {
  const differs = (key: string): boolean => key === "__defaults" || !isDeepStrictEqual(before[key], after[key]);
  const changed = (inputs: Inputs): string =>
    textOf(Object.fromEntries(Object.entries(inputs).filter(([key]) => differs(key))), kind);
  return diffOf(changed(before), changed(after), 0).replaceAll("\n@@", "");
}

function actionOf(ops: readonly string[]): ResourceChange["action"] | undefined {
  if (ops.some((op) => op.includes("replace"))) return "replace";
  return (["create", "update", "delete"] as const).find((action) => ops.includes(action));
}

/** What the engine would do to each resource that it would touch. It may take several steps over one. */
export function actionsOf(steps: readonly PlannedStep[]): Map<string, ResourceChange["action"]> {
  const urns = [...new Set(steps.map(({ urn }) => urn))];
  return new Map(
    urns.flatMap((urn) => {
      const action = actionOf(steps.filter((step) => step.urn === urn).map(({ op }) => op));
      return action ? [[urn, action]] : [];
    }),
  );
}

const ORDER: ResourceChange["kind"][] = ["instance", "firewall", "key", "record"];

/** The engine's own order differs from run to run. */
export function inOrder(changes: ResourceChange[]): ResourceChange[] {
  const keyOf = ({ kind, label, action }: ResourceChange): string => `${ORDER.indexOf(kind)} ${label} ${action}`;
  return changes.sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
}

/** What changes in the clouds. */
export function resourceChanges(steps: readonly PlannedStep[], tenantName: string): ResourceChange[] {
  const changes = [...actionsOf(steps)].flatMap(([urn, action]) => {
    const subject = cloudKindOf(typeOf(urn));
    if (!subject) return [];
    const own = steps.filter((step) => step.urn === urn);
    const before = own.find(({ oldState }) => oldState)?.oldState?.inputs;
    const after = own.findLast(({ newState }) => newState)?.newState?.inputs;
    const { type, name } = after ?? before ?? {};
    const label = subject.kind === "record" ? `${type} ${name}` : nameOf(urn).slice(tenantName.length + 1);
    const hasDiff = action === "create" ? subject.kind === "instance" : action !== "delete";
    const diff = hasDiff ? inputsDiff(action === "create" ? {} : before, after, subject.kind) : "";
    return [{ action, ...subject, label, diff }];
  });
  return inOrder(changes);
}
