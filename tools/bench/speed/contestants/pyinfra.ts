import { join } from "node:path";
import { type Defer, withCleanUp } from "../clean-up";
import { captureImage, onNewServer } from "../cloud";
import { type LabContext, runInLab } from "../context";
import { writePeerInputs } from "../peers/inputs";
import { installPeers } from "../peers/install";
import { type BenchTenant, newTenant, tenantInput } from "../tenant";
import type { Timed } from "../timed";
import type { Contestant, Release } from "./contestant";

const PEERS = join(__dirname, "../peers");

/** The functions of deploy.py. */
type DeployPart = "boot" | "system" | "site" | "app" | "probes" | "seal";
type Deploy = (tenant: BenchTenant, address: string, parts: DeployPart[], since?: number) => Promise<Timed>;

const WHOLE: DeployPart[] = ["system", "site", "app", "probes"];

async function deployer(context: LabContext): Promise<Deploy> {
  const program = join(await installPeers(context), "pyinfra");
  // Reads its program into the page cache.
  await runInLab(context, [program, "--version"]);
  // With -y it goes straight to work, and does not first gather every fact in order to show a plan.
  const argv = [program, "-y", join(PEERS, "inventory.py"), join(PEERS, "deploy.py")];
  return ({ folder }, address, parts, since) =>
    runInLab(context, argv, { cwd: folder, env: { SERVER_ADDRESS: address, DEPLOY_PARTS: parts.join(" ") }, since });
}

/** On an image of `bakePyinfraImage`, the deploy leaves out all that the image holds. */
export async function pyinfra(context: LabContext, image: "stock" | "baked"): Promise<Contestant> {
  const deploy = await deployer(context);
  const first = WHOLE.filter((part) => image === "stock" || part !== "system");
  return (_, tenant, defer) => {
    writePeerInputs(tenant);
    return onNewServer(context, tenant, defer, async ({ address, since }) => {
      const release =
        (parts: DeployPart[]): Release =>
        (edited) => {
          writePeerInputs(edited);
          return deploy(edited, address, parts);
        };
      return {
        address,
        sample: await deploy(tenant, address, ["boot", ...first], since),
        followUps: { pyinfraAgain: () => deploy(tenant, address, WHOLE) },
        releases: { pyinfraRelease: release(WHOLE), pyinfraAppRelease: release(["app"]) },
      };
    });
  };
}

/** Bakes, untimed, all of the deploy that names no tenant: the packages, the hardening and the container images. */
export async function bakePyinfraImage(context: LabContext, defer: Defer): Promise<string> {
  const deploy = await deployer(context);
  context.say("Baking an image with pyinfra");
  const builder = newTenant(tenantInput(1), context.scratch, context.lab.env);
  writePeerInputs(builder);
  return withCleanUp((deferForBuilder) =>
    onNewServer(context, builder, deferForBuilder, async ({ id, address }) => {
      await deploy(builder, address, ["boot", "system", "seal"]);
      return captureImage(context, id, defer);
    }),
  );
}
