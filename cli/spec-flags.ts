import type { Command } from "commander";
import { CLOUD_NAMES } from "../spec/clouds";
import { collect } from "./options";

export const FILE_HELP = "a tenant in YAML or JSON, or a Pulumi stack file; without one, flags describe the tenant";

/** Adds the flags that set a key of the spec. Options added after them are listed apart. */
export function addSpecFlags(command: Command): Command {
  return command
    .optionsGroup("The tenant (a flag overrides the file):")
    .option("--name <text>", "the customer's name, which gives the slug")
    .option("--slug <label>", "a DNS label to use as the slug")
    .option("--base-domain <domain>", "the tenant lives at SLUG.DOMAIN")
    .option("--tier <tier>", "solo, standard or pro (default: standard)")
    .option("--admin-email <address>", "the ACME contact (default: ops@DOMAIN)")
    .option("--authorized-key <path>", "your SSH public key; may be repeated", collect)
    .option("--ssh-key <path>", "your private key: for an existing server, or to prove that it logs in to a new one")
    .option("--ssh-port <port>", "where sshd ends up (default: 22, or 2222 with no file)")
    .option("--cap <seconds>", "the time allowed once the servers are ready, 60 to 1800 (default: 300)")
    .option("--cloud <cloud>", `${CLOUD_NAMES.join(" or ")} (default: linode)`)
    .option("--region <region>", "the cloud's region")
    .option("--plan <plan>", "the cloud's plan or server type")
    .option("--image <image>", "the cloud's image")
    .optionsGroup("Options:");
}
