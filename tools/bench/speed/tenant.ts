import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { GENERATED } from "../../../components/resource-names";
import { mapValues } from "../../../core/data";
import { type Environment, privateFolder } from "../../../core/home";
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
}

const randomText = (bytes: number): string => randomBytes(bytes).toString("hex");

/** All-in-one servers on Linode, as in `examples/acme.yaml`. */
export function tenantInput(servers: number, image = "linode/debian12"): Record<string, unknown> {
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

export function newTenant(input: Record<string, unknown>, scratch: string, labEnv: Environment): BenchTenant {
  const spec = parseSpec(input, { env: labEnv });
  const folder = privateFolder(scratch, spec.slug);
  const [file, keyFile] = [join(folder, "tenant.json"), join(folder, "key")];
  const secrets = mapValues(GENERATED, () => randomText(16));
  const keyring = keyringOf(spec, secrets, randomBytes(32).toString("base64"));
  writeFileSync(file, JSON.stringify(input));
  writeFileSync(keyFile, keyring.sshKey.privateKey, { mode: 0o600 });
  const server = spec.servers[0] as CloudServerSpec;
  return { spec, folder, file, keyFile, plan: { ...planOf(spec, server, keyring, []), server } };
}
