/** What a move runs on its two servers. host/shell/move.sh installs the program of `program/`, which does the work. */
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { hostOf } from "../../spec/hostnames";
import { parsePort } from "../../spec/ports";
import { SERVICE_PORTS, runs, servicesOf } from "../../spec/roles";
import { COMPOSE_PROJECTS, MANAGED } from "../paths";
import { appSecrets, appService } from "../phases/app";
import { domainModules } from "../phases/domains";
import { vpnSteps } from "../phases/vpn";
import type { ServerPlan } from "../plan";
import { type HostFile, type Phase, type Step, file, run, sidePhase } from "../steps";

/** Where the old server finds the new one's sshd. */
export interface Peer {
  host: string;
  port: number;
  hostKey: string;
}

const PROGRAM = "/usr/local/lib/forge/move";
const BRIEF = 900;
const AS_LONG_AS_IT_TAKES = 7 * 86_400;

/** On the old server it runs until the move ends. On the new one it only waits for the end of a trial. */
function unit(restart: "always" | "on-failure"): Step {
  const text = `${MANAGED}
[Unit]
Description=Move this tenant to another server
After=docker.service ufw.service network-online.target
Wants=network-online.target
StartLimitIntervalSec=0

[Service]
ExecStart=/usr/bin/python3 -B ${PROGRAM} service
LimitNOFILE=65536
Restart=${restart}
RestartSec=1

[Install]
WantedBy=multi-user.target
`;
  return file("/etc/systemd/system/forge-move.service", "0644", text);
}

function modules(): HostFile[] {
  const folder = join(__dirname, "program");
  return readdirSync(folder)
    .filter((name) => name.endsWith(".py"))
    .map((name) => ({ path: name, mode: "0644", content: readFileSync(join(folder, name), "utf8") }));
}

/** The ports on loopback to which Caddy passes requests. */
function localPorts({ server }: ServerPlan): number[] {
  return (["app", "registry"] as const).filter((each) => runs(server.role, each)).map((each) => SERVICE_PORTS[each]);
}

function installSteps(plan: ServerPlan, peer?: Peer): Step[] {
  const { spec, server } = plan;
  const vpn = runs(server.role, "vpn") ? [`${SERVICE_PORTS.vpn}/udp`] : [];
  const settings = {
    services: servicesOf(server.role),
    site: runs(server.role, "app") ? { host: hostOf(spec, server, "app"), healthPath: spec.app.healthPath } : undefined,
    localPorts: localPorts(plan),
    openPorts: [...server.openPorts, ...vpn].map(parsePort),
    peer,
  };
  return [
    run("move program", "move", "install_mover", ...modules()),
    file("/var/lib/forge/move/settings.json", "0600", JSON.stringify(settings)),
    unit(peer ? "always" : "on-failure"),
  ];
}

const ENABLE = run("service forge-move", "move", "enable_mover");

/** Changes nothing. Like each phase here that has an answer, it gives it as JSON in the fact `result`. */
export function surveyPhase({ server }: ServerPlan): Phase {
  const step = run("survey the data", "move", "survey_move", servicesOf(server.role).join(" "), ...modules());
  return sidePhase("survey", BRIEF, [step]);
}

/** Gives the fact `publicKey`. */
export function linkOldPhase(plan: ServerPlan, peer: Peer): Phase {
  return sidePhase("link", BRIEF, [
    run("earlier move", "move", "forget_other_move", peer.hostKey),
    ...installSteps(plan, peer),
    run("transfer key", "move", "make_move_key", peer.hostKey),
    ENABLE,
  ]);
}

/** The key works only from the old server, and only for the program and the services' ports. */
export function linkNewPhase(plan: ServerPlan, old: { address: string; publicKey: string }): Phase {
  const permits = localPorts(plan).map((port) => `permitopen="127.0.0.1:${port}"`);
  const options = [
    "restrict",
    `from="${old.address}"`,
    `command="sudo -n python3 -B ${PROGRAM} serve \\"$SSH_ORIGINAL_COMMAND\\""`,
    ...(permits.length > 0 ? ["port-forwarding", ...permits] : []),
  ];
  const admit = run("transfer key", "move", "admit_move_key", `${options.join(",")} ${old.publicKey}`);
  return sidePhase("link", BRIEF, [...installSteps(plan), admit, ENABLE]);
}

/** On the old server. */
export function seedPhase(): Phase {
  return sidePhase("seed", BRIEF, [run("send certificates and keys", "move", "mover", "seed")]);
}

/** On the new server, once it has the old one's key. */
export function vpnPhase(plan: ServerPlan): Phase {
  return sidePhase("vpn", BRIEF, vpnSteps(plan));
}

/** On the old server. */
export function imagesPhase(): Phase {
  return sidePhase("images", AS_LONG_AS_IT_TAKES, [run("send images", "move", "mover", "describe")]);
}

/** On the new server: the steps of a release, up to where that would start the app. */
export function createPhase(plan: ServerPlan): Phase {
  const { steps, secrets } = appService(plan);
  const at = steps.findIndex(({ id }) => id === `compose ${COMPOSE_PROJECTS.app}`);
  const create = run("make the containers", "move", "create_app", ...(steps[at]?.args ?? []));
  return { name: "create", steps: [...steps.slice(0, at), create], secrets, ownSeconds: AS_LONG_AS_IT_TAKES };
}

/** On the old server. */
export function copyPhase(): Phase {
  return sidePhase("copy", AS_LONG_AS_IT_TAKES, [run("copy the data", "move", "mover", "copy")]);
}

/** The log of an app that fails to start is in the report, and may show its secrets. */
function startingPhase(name: string, plan: ServerPlan, steps: Step[]): Phase {
  const secrets = runs(plan.server.role, "app") ? appSecrets(plan) : [];
  return { name, steps, secrets, ownSeconds: AS_LONG_AS_IT_TAKES };
}

/** On the old server. */
export function switchPhase(plan: ServerPlan): Phase {
  return startingPhase("switch", plan, [
    run("earlier work", "move", "prepare_switch"),
    run("switch to the new server", "move", "mover", "switch"),
  ]);
}

/** On the old server. */
export function takeBackPhase(plan: ServerPlan, isNewGone: boolean): Phase {
  const step = run("serve again", "move", "mover_if_linked", isNewGone ? "give-up" : "take-back");
  return startingPhase("take back", plan, [step]);
}

/** On the old server. It has no answer if no move has begun there. */
export function statePhase(): Phase {
  return sidePhase("who serves", 60, [run("who serves", "move", "mover_if_linked", "state")]);
}

/** On the old server. It changes nothing. */
export function arrivalsPhase(newAddresses: readonly string[], quietSeconds: number): Phase {
  const words = [`${quietSeconds}`, newAddresses.join(" "), ...domainModules()];
  return sidePhase("arrivals", BRIEF, [run("domains that still come here", "move", "find_arrivals", ...words)]);
}

export function cleanUpPhase(): Phase {
  return sidePhase("clean up", BRIEF, [run("remove the move's program and key", "move", "remove_mover")]);
}
