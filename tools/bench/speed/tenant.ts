import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { GENERATED } from "../../../components/resource-names";
import { mapValues } from "../../../core/data";
import { type Environment, privateFolder } from "../../../core/home";
import { CTFD_IMAGE, appCompose } from "../../../host/app/definition";
import { keyringOf, planOf } from "../../../host/keyring";
import type { ServerPlan } from "../../../host/plan";
import { parseSpec } from "../../../spec/parse";
import type { CloudServerSpec, TenantSpec } from "../../../spec/types";

/** What a contestant is asked to build. Each run has its own, so that none meets another's records or certificates. */
export interface BenchTenant {
  spec: TenantSpec;
  /** Its own folder, which holds `file`. */
  folder: string;
  file: string;
  /** For the contestants that are not hiveforge, which makes its own secrets and key. */
  plan: ServerPlan & { server: CloudServerSpec };
  keyFile: string;
  /** Writes another image of the app into `file`, and gives the tenant as it then is. */
  withAppImage(image: string): BenchTenant;
}

/** A tenant starts on the first, and a release brings the second. */
export const APP_IMAGES = { first: "ctfd/ctfd:3.8.6", released: CTFD_IMAGE } as const;

/** Where the default app keeps its data. */
const APP_ENV = {
  DATABASE_URL: "sqlite:////var/uploads/ctfd.db",
  UPLOAD_FOLDER: "/var/uploads/files",
  LOG_FOLDER: "/var/log/CTFd",
};

const randomText = (bytes: number): string => randomBytes(bytes).toString("hex");

/** All-in-one servers on Linode, as in `examples/acme.yaml`. */
export function tenantInput(servers: number, image = "linode/debian13"): Record<string, unknown> {
  return {
    name: "Bench",
    slug: `bench-${randomText(4)}`,
    baseDomain: "bench.test",
    // Given, so that the benchmark can log in to any contestant's registry.
    registryPassword: randomText(16),
    // A slow machine should give a slow figure, not a failure.
    wallClockCapSeconds: 1800,
    servers: Array.from({ length: servers }, (_, index) => ({
      role: "all-in-one",
      ...(index > 0 && { label: `extra-${index}` }),
      ...{ cloud: "linode", region: "us-east", plan: "g6-standard-2", image },
    })),
  };
}

/** The default app, written out as a compose file, since its image can be edited only there. */
function ctfdOn(image: string): object {
  const compose = appCompose({ env: {}, secretEnv: {}, healthPath: "/" });
  return { ctfd: true, env: APP_ENV, compose: { ...compose, services: { app: { ...compose.services.app, image } } } };
}

export function newTenant(input: Record<string, unknown>, scratch: string, labEnv: Environment): BenchTenant {
  const folder = privateFolder(scratch, `${input.slug}`);
  const [file, keyFile] = [join(folder, "tenant.json"), join(folder, "key")];
  const [secrets, seed] = [mapValues(GENERATED, () => randomText(16)), randomBytes(32).toString("base64")];
  const withAppImage = (image: string): BenchTenant => {
    const text = JSON.stringify({ ...input, app: ctfdOn(image) });
    const spec = parseSpec(JSON.parse(text), { env: labEnv });
    const keyring = keyringOf(spec, secrets, seed);
    writeFileSync(file, text);
    writeFileSync(keyFile, keyring.sshKey.privateKey, { mode: 0o600 });
    const server = spec.servers[0] as CloudServerSpec;
    return { spec, folder, file, keyFile, plan: { ...planOf(spec, server, keyring, []), server }, withAppImage };
  };
  return withAppImage(APP_IMAGES.first);
}
