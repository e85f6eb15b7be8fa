import type { Library } from "../shell";
import { type Phase, run, sidePhase } from "../steps";

/** A phase of one step, which runs beside the others. */
function helperPhase(name: string, library: Library, routine: string, ...args: string[]): Phase {
  return sidePhase(name, 30, [run(name, library, routine, ...args)]);
}

/** Sets the time left to this server's phases, those that are running included. 0 stops them now. */
export function deadlinePhase(seconds: number): Phase {
  return helperPhase("deadline", "control", "set_deadline", `${Math.max(0, Math.ceil(seconds))}`);
}

/** The same as a phase's last step, which saves a login. */
export function withDeadline(phase: Phase, seconds: number): Phase {
  return { ...phase, steps: [...phase.steps, ...deadlinePhase(seconds).steps] };
}

/** Gives, as the fact `transcript`, the name and then the report of the phase that began last, in base64. */
export function transcriptPhase(): Phase {
  return helperPhase("transcript", "control", "show_transcript");
}

/** Confirms the new port of sshd by a login as `ops` on it. Reports `changed` if a move was waiting for that. */
export function confirmPhase(port: number): Phase {
  return helperPhase("confirm", "control", "confirm_move", `${port}`);
}

/** Returns once a move of sshd is waiting for its first login. */
export function awaitMovePhase(): Phase {
  return { ...helperPhase("await move", "control", "await_move"), ownSeconds: 1800 };
}

/** Lets `ops` in by this key too. */
export function addKeyPhase(publicKey: string): Phase {
  return helperPhase("add key", "users", "add_key", publicKey);
}

/** Takes these keys from every account. */
export function revokeKeysPhase(publicKeys: readonly string[]): Phase {
  return helperPhase("revoke keys", "users", "revoke_keys", ...publicKeys);
}

/** Reports, as the fact `nodeId`, the enrollment that this server's agent holds. */
export function enrollmentPhase(): Phase {
  return helperPhase("enrollment", "ready", "report_enrollment");
}
