import { type Phase, run } from "../steps";

const SECONDS = 30;

/** Sets the time left to this server's phases, those that are running included. 0 stops them now. */
export function deadlinePhase(seconds: number): Phase {
  const step = run("deadline", "control", "set_deadline", `${Math.max(0, Math.ceil(seconds))}`);
  return { name: "deadline", steps: [step], secrets: [], ownSeconds: SECONDS };
}

/** Gives, as the fact `transcript`, the name and then the report of the phase that began last, in base64. */
export function transcriptPhase(): Phase {
  const step = run("transcript", "control", "show_transcript");
  return { name: "transcript", steps: [step], secrets: [], ownSeconds: SECONDS };
}

/** Confirms the new port of sshd by a login as `ops` on it. Reports `changed` if a move was waiting for that. */
export function confirmPhase(port: number): Phase {
  const step = run("confirm", "control", "confirm_move", `${port}`);
  return { name: "confirm", steps: [step], secrets: [], ownSeconds: SECONDS };
}

/** Returns once a move of sshd is waiting for its first login. */
export function awaitMovePhase(): Phase {
  return { name: "await move", steps: [run("await move", "control", "await_move")], secrets: [], ownSeconds: 1800 };
}

/** Lets `ops` in by this key too. */
export function addKeyPhase(publicKey: string): Phase {
  return { name: "add key", steps: [run("add key", "users", "add_key", publicKey)], secrets: [], ownSeconds: SECONDS };
}

/** Takes these keys from every account. */
export function revokeKeysPhase(publicKeys: readonly string[]): Phase {
  const step = run("revoke keys", "users", "revoke_keys", ...publicKeys);
  return { name: "revoke keys", steps: [step], secrets: [], ownSeconds: SECONDS };
}

/** Reports, as the fact `nodeId`, the enrollment that this server's agent holds. */
export function enrollmentPhase(): Phase {
  return {
    name: "enrollment",
    steps: [run("enrollment", "ready", "report_enrollment")],
    secrets: [],
    ownSeconds: SECONDS,
  };
}
