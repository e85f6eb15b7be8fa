import type { Define } from "../commands";
import type { Program } from "../program";
import { defineAddAdmin, defineCreate, definePolicy, definePublish, defineRemoveAdmin } from "./changes";
import { definePreboot } from "./preboot";
import { defineCertificate, defineJoin, defineStatus } from "./record";

function entry(name: string, summary: string, define: Define): Program["commands"][number] {
  return { name, summary, load: async () => ({ define }) };
}

export const ADMIN: Program = {
  name: "hiveforge-admin",
  description: "Create and govern the organisation that `hiveforge enroll` adds machines to.",
  epilogue: "\nExit codes: 0 done, 1 the work failed, 2 bad input or usage.",
  commands: [
    entry("create", "create an organisation, with the token's holder as its admin", defineCreate),
    entry("publish", "put the gateway and boot images in the stores, or repair them", definePublish),
    entry("policy", "set how long windows last and who signs images", definePolicy),
    entry("add-admin", "make another token an admin's", defineAddAdmin),
    entry("remove-admin", "shut a token out, and replace the CA", defineRemoveAdmin),
    entry("preboot", "build the image that a new machine boots first", definePreboot),
    entry("certificate", "print a token's certificates, for add-admin", defineCertificate),
    entry("join", "bring an organisation's record to this machine", defineJoin),
    entry("status", "show the organisation, and check every store", defineStatus),
  ],
};
