import type { Command } from "commander";
import type { Invocation } from "../invocation";
import type { Program } from "../program";

type Define = (command: Command, invocation: Invocation) => void;

function entry<Name extends string>(
  name: string,
  summary: string,
  load: () => Promise<Record<NoInfer<Name>, Define>>,
  define: Name,
): Program["commands"][number] {
  return { name, summary, load: async () => ({ define: (await load())[define] }) };
}

const changes = (): Promise<typeof import("./changes.js")> => import("./changes.js");
const preboot = (): Promise<typeof import("./preboot.js")> => import("./preboot.js");
const record = (): Promise<typeof import("./record.js")> => import("./record.js");

export const ADMIN: Program = {
  name: "hiveforge-admin",
  description: "Create and govern the organisation that `hiveforge enroll` adds machines to.",
  epilogue: "\nExit codes: 0 done, 1 the work failed, 2 bad input or usage.",
  commands: [
    entry("create", "create an organisation, with the token's holder as its admin", changes, "defineCreate"),
    entry("publish", "put the gateway and boot images in the stores, or repair them", changes, "definePublish"),
    entry("policy", "set how long windows last and who signs images", changes, "definePolicy"),
    entry("add-admin", "make another token an admin's", changes, "defineAddAdmin"),
    entry("remove-admin", "shut a token out, and replace the CA", changes, "defineRemoveAdmin"),
    entry("preboot", "build the image that a new machine boots first", preboot, "definePreboot"),
    entry("certificate", "print a token's certificates, for add-admin", record, "defineCertificate"),
    entry("join", "bring an organisation's record to this machine", record, "defineJoin"),
    entry("status", "show the organisation, and check every store", record, "defineStatus"),
  ],
};
