import type { Command } from "commander";
import type { Invocation } from "../invocation";

export type Define = (command: Command, invocation: Invocation) => void;

interface Entry {
  name: string;
  summary: string;
  /**
   * Only the command in use is loaded. Its `define` adds the arguments, the options and the action; the action
   * imports whatever needs the Pulumi SDK, which would otherwise hold up `--help` and usage errors.
   */
  load: () => Promise<{ define: Define }>;
}

export const COMMANDS: readonly Entry[] = [
  { name: "up", summary: "create a tenant, or bring it in line with its spec", load: () => import("./up.js") },
  { name: "preview", summary: "show what up would change, and what that costs", load: () => import("./preview.js") },
  { name: "destroy", summary: "tear a tenant down and confirm that it is gone", load: () => import("./destroy.js") },
  { name: "status", summary: "show one tenant, or list them all", load: () => import("./status.js") },
  { name: "check", summary: "look for failed probes, drift and open ports", load: () => import("./check.js") },
  { name: "logs", summary: "print or follow the app's logs and Caddy's", load: () => import("./logs.js") },
  { name: "exec", summary: "run a command in a service's container", load: () => import("./exec.js") },
  { name: "releases", summary: "list the last releases of a tenant's app", load: () => import("./releases.js") },
  { name: "rollback", summary: "return the app to the release before", load: () => import("./rollback.js") },
  { name: "rollout", summary: "change many tenants: a canary, then waves", load: () => import("./rollout.js") },
  { name: "move", summary: "take a tenant to another cloud, region or image", load: () => import("./move.js") },
  { name: "suspend", summary: "stop the app and show a notice; the data stays", load: () => import("./suspend.js") },
  { name: "resume", summary: "start a suspended tenant's app again", load: () => import("./resume.js") },
  { name: "reboot", summary: "restart a tenant's servers in turn", load: () => import("./reboot.js") },
  { name: "rotate", summary: "replace a generated secret", load: () => import("./rotate.js") },
  { name: "rekey", summary: "change the stacks' passphrase", load: () => import("./rekey.js") },
  { name: "vpn", summary: "add, remove or list a tenant's VPN peers", load: () => import("./vpn.js") },
  { name: "bake", summary: "make a private image that new servers boot from", load: () => import("./bake.js") },
  { name: "spares", summary: "keep servers ready for new tenants to take", load: () => import("./spares.js") },
  { name: "validate", summary: "check a spec and print it with its defaults", load: () => import("./validate.js") },
  { name: "fleet", summary: "check a folder of tenant files, and list them", load: () => import("./fleet.js") },
  { name: "render", summary: "print the cloud-init, Caddyfile or phase scripts", load: () => import("./render.js") },
  { name: "ssh", summary: "log in to a tenant's server, or run a command on it", load: () => import("./ssh.js") },
  { name: "credentials", summary: "print the app's and the registry's logins", load: () => import("./credentials.js") },
  { name: "backup", summary: "copy a tenant's data and secrets, encrypted", load: () => import("./backup.js") },
  { name: "restore", summary: "put a backup in the place of a tenant's data", load: () => import("./restore.js") },
  { name: "audit", summary: "verify or read a tenant's audit log", load: () => import("./audit.js") },
  { name: "serve", summary: "run the control plane: API, billing and jobs", load: () => import("./serve.js") },
  { name: "worker", summary: "run a control plane's jobs", load: () => import("./worker.js") },
  { name: "token", summary: "make, list or revoke a control plane's tokens", load: () => import("./token.js") },
  { name: "enroll", summary: "admit machines while an admin's token is in", load: () => import("./enroll.js") },
  { name: "sweep", summary: "find cloud resources that belong to no stack", load: () => import("./sweep.js") },
  { name: "pull-request", summary: "in GitHub Actions, preview in a comment", load: () => import("./pull-request.js") },
  { name: "env", summary: "print the settings for plain pulumi", load: () => import("./env.js") },
  { name: "doctor", summary: "check this machine and say what to back up", load: () => import("./doctor.js") },
  { name: "lab", summary: "start, inspect, enter or stop the local cloud", load: () => import("./lab.js") },
];
