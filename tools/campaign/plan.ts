import { createHash } from "node:crypto";
import { InputError } from "../../core/errors";
import type { CloudName } from "../../spec/types";
import { GUESTLESS, IN_DATABASE, ON_GUESTS, REKEYS, SPARES } from "./catalogue";
import type { Case, Moment, Operation, Scenario } from "./types";

function nameOf(moment: Moment): string {
  if (moment.at === "request") return moment.request;
  if (moment.at === "step") return `step-${moment.step}`;
  if (moment.at === "within") return ["within", moment.phase, moment.activity].filter(Boolean).join("-");
  return moment.at === "after" ? `after-${moment.phase}` : moment.at;
}

export function idOf({ onGuest, inDatabase, operation, fault, moment }: Scenario): string {
  return [onGuest ? "guest" : inDatabase ? "postgres" : "guestless", operation, fault, nameOf(moment)].join(".");
}

/** A number from 0 up to 1. Each choice has its own, so that a new scenario leaves the others' choices alone. */
function roll(seed: number, scenario: Scenario, choice: string): number {
  return (
    createHash("sha256")
      .update(`${seed} ${idOf(scenario)} ${choice}`)
      .digest()
      .readUInt32BE() /
    2 ** 32
  );
}

function cloudFor(seed: number, scenario: Scenario): CloudName {
  return scenario.cloud ?? (roll(seed, scenario, "cloud") < 0.5 ? "linode" : "hetzner");
}

const RECOVERIES: Partial<Record<Operation, Case["recovery"]>> = {
  rekey: "rekey",
  move: "move",
  "abandoned-move": "abandon",
};

function chainOf(seed: number, chain: string, cloud: CloudName, role: Case["role"], life: Scenario[]): Case[] {
  return life.map((scenario) => {
    const { operation, moment, onGuest } = scenario;
    // A first boot that broke cannot be run again, so only a rollback gets the next `up` a working server.
    const breaksFirstBoot = onGuest && moment.at === "within" && moment.phase === "ready";
    const rollback = breaksFirstBoot || roll(seed, scenario, "rollback") < 0.5;
    const canUndo = ["open-port", "resize", "move-sshd", "new-env"].includes(operation);
    const ends = operation === "destroy" || life.length === 1;
    const again = RECOVERIES[operation] ?? "up";
    const recovery = ends ? "destroy" : canUndo && roll(seed, scenario, "undo") < 0.4 ? "undo" : again;
    return { ...scenario, id: idOf(scenario), chain, cloud, role, rollback, recovery };
  });
}

/** Deals the scenarios out to tenants: a create, perhaps edits, a destroy. A create that is left over ends in `destroy`. */
function guestlessChains(seed: number, cloud: CloudName): Case[] {
  const shuffled = GUESTLESS.filter((scenario) => cloudFor(seed, scenario) === cloud).sort(
    (a, b) => roll(seed, a, "order") - roll(seed, b, "order"),
  );
  // Until the engine has stored something, there is no tenant for `destroy` to find.
  const isEarly = ({ moment }: Scenario): number =>
    Number(moment.at === "outset" || moment.at === "engine" || /check-token|list/.test(nameOf(moment)));
  const creates = shuffled.filter(({ operation }) => operation === "create").sort((a, b) => isEarly(b) - isEarly(a));
  const destroys = shuffled.filter(({ operation }) => operation === "destroy");
  const edits = shuffled.filter(({ operation }) => operation !== "create" && operation !== "destroy");
  return creates.flatMap((create, index) => {
    const rest = [
      ...edits.filter((_, place) => place % destroys.length === index),
      ...destroys.slice(index, index + 1),
    ];
    return chainOf(seed, `guestless-${cloud}-${index + 1}`, cloud, "vpn", [create, ...rest]);
  });
}

const cloudOf = (life: Scenario[]): CloudName => life.find(({ cloud }) => cloud)?.cloud ?? "linode";

/** Every case, in the order in which its chain runs it. */
export function planCampaign(seed: number): Case[] {
  const onGuests = ON_GUESTS.flatMap(({ role, scenarios }, index) =>
    chainOf(seed, `guest-${index + 1}`, cloudOf(scenarios), role, scenarios),
  );
  const inDatabase = IN_DATABASE.flatMap((life, index) =>
    chainOf(seed, `postgres-${index + 1}`, cloudOf(life), "vpn", life),
  );
  const rekeys = chainOf(seed, "guestless-rekey", "linode", "vpn", REKEYS);
  const spares = SPARES.flatMap((scenario, index) =>
    chainOf(seed, `spares-${index + 1}`, cloudFor(seed, scenario), "vpn", [scenario]),
  );
  return [
    ...onGuests,
    ...guestlessChains(seed, "linode"),
    ...guestlessChains(seed, "hetzner"),
    ...rekeys,
    ...inDatabase,
    ...spares,
  ];
}

/** The cases whose id or chain one of the patterns names. `*` stands for any text. */
export function selectCases(cases: Case[], patterns: readonly string[]): Case[] {
  const matching = patterns.flatMap((pattern) => {
    const parts = pattern.split("*").map((part) => part.replace(/[^\w-]/g, "\\$&"));
    const wanted = new RegExp(`^${parts.join(".*")}$`);
    const found = cases.filter(({ id, chain }) => wanted.test(id) || wanted.test(chain));
    if (found.length === 0)
      throw InputError.at("--only", `No case or chain is called "${pattern}". --list names them.`);
    return found;
  });
  return patterns.length === 0 ? cases : cases.filter((each) => matching.includes(each));
}

/** The shortest guestless life that has a create, an edit and a destroy. */
export function sampleOf(cases: Case[]): Case[] {
  const chains = chainsOf(cases.filter(({ onGuest, inDatabase }) => !onGuest && !inDatabase)).filter(
    ({ length }) => length >= 3,
  );
  return chains.sort((a, b) => a.length - b.length)[0] ?? [];
}

export function chainsOf(cases: readonly Case[]): Case[][] {
  return [...new Set(cases.map(({ chain }) => chain))].map((name) => cases.filter(({ chain }) => chain === name));
}
