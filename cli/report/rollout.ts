import type { Hold, Rollout, RolloutOutcome, RolloutPlan, RolloutTenant } from "../../tenants/rollout";
import { appliesSpecs } from "../../tenants/rollout/types";
import { peerInstruction } from "../../tenants/rotation/result";
import { EXIT } from "../invocation";
import { type Line, type Span, bold, count, cyan, dim, green, listing, oneLine, red, section } from "../output/text";
import { yellow } from "../output/text";
import { formatSeconds } from "../seconds";
import { type Place, suggest } from "./advice";

const COLOURS: Partial<Record<RolloutOutcome, (text: string) => Span>> = {
  ok: green,
  reverted: green,
  failed: red,
  skipped: dim,
};

const waveName = ({ wave }: RolloutTenant): string => (wave === null ? "" : wave === 0 ? "canary" : `wave ${wave}`);
const changeLine = (change: string): Line => ["    ", change.startsWith("DATA LOSS") ? red(change) : oneLine(change)];

export function planLines({ tenants, waveSize, watchSeconds }: RolloutPlan): Line[] {
  const changing = tenants.filter(({ outcome }) => outcome === "pending").length;
  const watch = watchSeconds >= 1 ? `, each watched for ${formatSeconds(Math.round(watchSeconds))}` : "";
  return [
    ...tenants.flatMap((tenant) => [
      [bold(tenant.slug), " ", dim(tenant.outcome === "skipped" ? `is skipped. ${tenant.message}` : waveName(tenant))],
      ...(tenant.outcome === "skipped" ? [] : tenant.changes.map(changeLine)),
    ]),
    "",
    changing > 0 ? `${count(changing, "tenant")}: one canary, then waves of ${waveSize}${watch}.` : "Nothing to do.",
  ];
}

function nextSteps({ id, state, action, reverting, tenants }: Rollout, place: Place): Line[] {
  const command = (verb: string): Span => cyan(suggest(place, `rollout ${verb}`, id));
  const failed = tenants.find(({ outcome }) => outcome === "failed")?.slug;
  const mayRevert = appliesSpecs(action) && !reverting && (state === "stopped" || state === "cancelled");
  return section(bold("Next"), [
    ...(failed ? [["Read what failed", cyan(suggest(place, "audit show", failed))]] : []),
    ...(state === "stopped" ? [["Try again, and go on", command("resume")]] : []),
    ...(mayRevert ? [["Take the change back", command("revert")]] : []),
    ...(state === "stopped" ? [["Leave it as it is", command("cancel")]] : []),
  ]);
}

function rotationLines({ state, tenants }: Rollout, place: Place): Line[] {
  const old = tenants.flatMap(({ slug, oldSecrets = [] }) => {
    const fix =
      state === "done" || state === "cancelled"
        ? [cyan(suggest(place, "rotate", `${slug} ${oldSecrets.join(" ")}`))]
        : [oldSecrets.join(", ")];
    return oldSecrets.length > 0 ? [[slug, ...fix]] : [];
  });
  const given = tenants.flatMap(({ slug, givenSecrets = [] }) =>
    givenSecrets.length > 0 ? [[slug, givenSecrets.join(", ")]] : [],
  );
  const peers = tenants.flatMap(({ slug, vpn = [] }) =>
    vpn.filter((key) => key.peers.length > 0).map((key) => [slug, peerInstruction(key)]),
  );
  return [
    ...section(red("Still have old secrets"), old),
    ...section(yellow("Not replaced, as the spec gives them: edit them there"), given),
    ...section(bold("Tell the VPN's peers"), peers),
  ];
}

export function rolloutLines(rollout: Rollout, place: Place): Line[] {
  const { id, state, error, reverting, tenants } = rollout;
  const rows = tenants.map((tenant) => {
    const { slug, outcome, message } = tenant;
    return [slug, waveName(tenant), (COLOURS[outcome] ?? yellow)(outcome), message ?? ""];
  });
  const leftovers = tenants.flatMap(({ slug, leftovers }) =>
    leftovers.map(({ cloud, kind, id, label }) => [slug, `${cloud} ${kind} ${id}`, label]),
  );
  return [
    ...listing(["TENANT", "WAVE", "OUTCOME", "NOTE"], rows, ""),
    ...section(red("Left behind, and may be billed"), leftovers),
    ...rotationLines(rollout, place),
    "",
    [`The ${reverting && state !== "reverted" ? "revert of the " : ""}rollout ${id} is `, bold(state), "."],
    ...(error ? [error] : []),
    ...(state === "reverted" ? ["Take the edit back in the files too, or the next run applies it again."] : []),
    ...nextSteps(rollout, place),
  ];
}

export function rolloutExitCode({ state, tenants }: Rollout): number {
  if (tenants.some(({ leftovers }) => leftovers.length > 0)) return EXIT.leftovers;
  const isComplete =
    (state === "done" || state === "reverted") &&
    tenants.every(({ outcome, oldSecrets }) => outcome !== "failed" && !oldSecrets?.length);
  return isComplete ? EXIT.done : EXIT.failed;
}

export function listLines(rollouts: readonly Rollout[], holds: readonly (Hold & { slug: string })[]): Line[] {
  const rows = rollouts.map(({ id, state, action, tenants, actor }) => [id, state, action, `${tenants.length}`, actor]);
  return [
    ...listing(["ROLLOUT", "STATE", "ACTION", "TENANTS", "BY"], rows, "No rollout has been started here."),
    ...section(
      bold("Held"),
      holds.map(({ slug, until, by, reason }) => [slug, until ? `until ${until}` : "until released", by, reason]),
    ),
  ];
}
