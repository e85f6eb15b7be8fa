/** What `exec` runs on a server. An `id` is random, and names one command. */
import { Secret } from "../core/secret";
import { quote } from "./quote";
import { type Phase, run } from "./steps";

export interface ContainerCommand {
  project: string;
  service: string;
  words: readonly string[];
  user?: string;
  /** The value of `TERM`, if the command is to have a terminal. */
  term?: string;
}

const fileOf = (id: string): string => `/run/forge/exec/${id}`;
const markOf = (id: string): string => `HIVEFORGE_EXEC=${id}`;

export function prepareExecPhase(id: string, { project, service, words, user, term }: ContainerCommand): Phase {
  const options = [
    ...["--interactive", `--env=${markOf(id)}`],
    ...(user === undefined ? [] : [`--user=${user}`]),
    ...(term === undefined ? [] : ["--tty", `--env=TERM=${term}`]),
  ];
  const list = new Secret(words.map((word) => `${word}\0`).join(""));
  const step = run("find the container", "exec", "prepare_exec", fileOf(id), project, service, list, ...options);
  return { name: "exec", steps: [step], secrets: [], ownSeconds: 60 };
}

/** The SSH command that runs what `prepareExecPhase` wrote down, on the connection's own streams. */
export function execCommand(id: string): string {
  const script = 'mapfile -d "" -t words <"$0" && rm "$0" && exec docker exec "${words[@]}"';
  return `exec sudo -n env DOCKER_CLI_HINTS=false bash -c ${quote(script)} ${fileOf(id)}`;
}

export function stopExecPhase(id: string): Phase {
  return { name: "exec", steps: [run("stop", "exec", "stop_exec", markOf(id))], secrets: [], ownSeconds: 30 };
}
