import { existsSync, readFileSync, readlinkSync } from "node:fs";
import { hasCode } from "../core/errors";
import { homeOf, type Environment } from "../core/home";
import { callDaemon } from "./daemon/socket";
import { labEnvironment } from "./environment";
import { enter } from "./network/enter";
import { MARKER, pathsOf, type LabPaths } from "./paths";
import { unlessGone } from "./system/cgroup";
import type { Lab, LabState, LabStatus } from "./types";

/** Long enough for a daemon on a busy machine. One that is silent for longer counts as dead. */
const TIMEOUT_MS = 30_000;

function readState(paths: LabPaths): LabState | undefined {
  return unlessGone(() => JSON.parse(readFileSync(paths.state, "utf8")) as LabState);
}

async function liveState(paths: LabPaths): Promise<LabState | undefined> {
  const state = readState(paths);
  if (!state) return undefined;
  try {
    await callDaemon(paths.run, "guests", [], AbortSignal.timeout(TIMEOUT_MS));
    return state;
  } catch (error) {
    const signsOfDeath = ["ENOENT", "ECONNREFUSED", "ECONNRESET", "EPIPE", "ABORT_ERR"];
    if (hasCode(error, ...signsOfDeath)) return undefined;
    throw error;
  }
}

export function labOf(env: Environment, state: LabState): Lab {
  const paths = pathsOf(env);
  return {
    env: labEnvironment(env, paths, state.env),
    command: (argv, { from = "hub" } = {}) => enter(paths, state.namespaces[from], argv),
    addFault: (...args) => callDaemon(paths.run, "addFault", args),
    clearFault: (...args) => callDaemon(paths.run, "clearFault", args),
    faultHits: (...args) => callDaemon(paths.run, "faultHits", args),
    guests: () => callDaemon(paths.run, "guests", []),
    snapshotExec: (...args) => callDaemon(paths.run, "snapshotExec", args),
    guestExec: (...args) => callDaemon(paths.run, "guestExec", args),
    killGuest: (...args) => callDaemon(paths.run, "killGuest", args),
    fillDisk: (...args) => callDaemon(paths.run, "fillDisk", args),
    blockPort: (...args) => callDaemon(paths.run, "blockPort", args),
    createMachine: (...args) => callDaemon(paths.run, "createMachine", args),
    removeMachine: (...args) => callDaemon(paths.run, "removeMachine", args),
    setRecords: (...args) => callDaemon(paths.run, "setRecords", args),
    flushResolver: () => callDaemon(paths.run, "flushResolver", []),
  };
}

/** The lab, if it is up. Never starts it. */
export async function runningLab(env: Environment): Promise<Lab | undefined> {
  const state = await liveState(pathsOf(env));
  return state && labOf(env, state);
}

/** Whether this process has both the lab's settings and its network, as it does under `lab exec`. */
export function insideLab(env: Environment): boolean {
  if (env[MARKER] !== homeOf(env) || !existsSync("/proc/self/ns/net")) return false;
  const own = readlinkSync("/proc/self/ns/net");
  return Object.values(readState(pathsOf(env))?.namespaces ?? {}).some(({ name }) => name === own);
}

export async function labStatus(env: Environment): Promise<LabStatus> {
  const paths = pathsOf(env);
  const state = await liveState(paths);
  if (!state) return { running: false, home: paths.home, guests: [], parts: [] };
  const guests = (await callDaemon(paths.run, "guests", [])).map(({ userData, ...shown }) => shown);
  return { running: true, home: paths.home, guests, parts: state.parts };
}
