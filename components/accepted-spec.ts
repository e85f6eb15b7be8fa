import * as pulumi from "@pulumi/pulumi";
import { RandomId } from "@pulumi/random";
import { openAnchoredLog } from "../audit/anchored-log";
import type { AuditLog } from "../audit/log";
import { domainNeedsOf } from "../clouds/dns/domain-checks";
import { type ManagedRun, managedRunOf } from "../core/managed-run";
import { declareDynamicProvider } from "../engine/dynamic-resources";
import { underMocks } from "../engine/sdk-internals";
import { checkUserData } from "../host/cloud-init";
import { keyringOf } from "../host/keyring";
import { type SpecRequest, parseRequest } from "../spec/defaults";
import { placementOf } from "../spec/placement";
import type { TenantSpec } from "../spec/types";
import { configuredTokens } from "./clouds";
import { declareDynamic } from "./dynamic/declare";
import { withAddedPeers } from "./dynamic/vpn-peers";
import { declareSecrets } from "./generated-secrets";
import { declareRetiredKeys, declareSeed } from "./ssh-key";
import { type TenantArgs, withPlaceholders } from "./tenant-args";
import { type TenantContext, isRealUpdate, refuse } from "./tenant-context";

/** A spec that this process has parsed already, which a dry run gives to `Tenant` in the place of arguments. */
export class CheckedSpec {
  constructor(readonly request: SpecRequest) {}
}

function parse(args: unknown, run: ManagedRun | undefined): SpecRequest {
  const folder = pulumi.runtime.getRootDirectory() || process.cwd();
  try {
    return parseRequest(args, { folder, env: process.env, keyOptional: underMocks(), accepted: run !== undefined });
  } catch (error) {
    refuse(error);
  }
}

function hasOutputs(value: unknown): boolean {
  if (pulumi.Output.isInstance(value) || value instanceof Promise) return true;
  return typeof value === "object" && value !== null && Object.values(value).some(hasOutputs);
}

/** What a tenant's arguments ask for. */
export interface Arguments extends SpecRequest {
  /** The spec with its true secrets. Only where some of those are Outputs is it parsed again, once they are known. */
  secretSpec: pulumi.Output<TenantSpec>;
  run: ManagedRun | undefined;
}

/** Checks all that can be known of the arguments, before any resource is declared. */
export function readArguments(args: TenantArgs | CheckedSpec): Arguments {
  const run = managedRunOf(process.env);
  if (args instanceof CheckedSpec) return { ...args.request, secretSpec: pulumi.secret(args.request.spec), run };
  try {
    const request = parse(withPlaceholders(args), run);
    checkUserData(request.spec);
    const late = hasOutputs(args) && pulumi.secret(args as object).apply((known) => parse(known, run).spec);
    return { ...request, secretSpec: late || pulumi.secret(request.spec), run };
  } catch (error) {
    refuse(error);
  }
}

/** The config takes one label, several with commas, or a list. */
function allowedReplacements(run: ManagedRun | undefined): string[] {
  if (run) return [...(run.allowReplace ?? [])];
  return new pulumi.Config("hiveforge").get("allowReplace")?.match(/[\w-]+/g) ?? [];
}

/** Declares what every other resource of a tenant waits for: its secrets, its id and its accepted spec. */
export function declareAcceptedSpec(
  parent: pulumi.Resource,
  name: string,
  { spec: publicSpec, secretSpec: given, defaulted, run }: Arguments,
): TenantContext & { specJson: pulumi.Output<string> } {
  const declaredAt = Date.now();
  declareDynamicProvider(name, parent);
  const { added } = declareDynamic("Peers", name, { listed: publicSpec.vpn.peers }, { parent });
  const spec = pulumi.all([given, added]).apply(([known, peers]) => withAddedPeers(known, peers));
  const kept = { parent, protect: publicSpec.protect || undefined };
  const id = new RandomId(name, { byteLength: 8 }, kept).hex;
  const specJson = spec.apply((known) => JSON.stringify(known));
  const allowReplace = allowedReplacements(run);
  const cloudflareToken = new pulumi.Config("cloudflare").getSecret("apiToken");
  const cloudTokens = configuredTokens();
  const accepted = declareDynamic(
    "Charter",
    name,
    {
      outline: placementOf(publicSpec),
      expiresAt: publicSpec.expiresAt ?? "",
      tenantId: id,
      spec: specJson,
      defaulted,
      exposedKey: false,
      allowReplace,
      used: [],
      domain: domainNeedsOf(publicSpec),
      cloudflareToken,
      cloudTokens,
    },
    { ...kept, additionalSecretOutputs: ["spec", "cloudflareToken", "cloudTokens"] },
  );

  let log: AuditLog | undefined;
  const logIsOpen = pulumi.all([accepted.anchor, accepted.run, accepted.at]).apply(async ([anchor, runId, at]) => {
    if (!isRealUpdate()) return [accepted];
    // A spec that was accepted just now has given this run its id already.
    log = await openAnchoredLog(publicSpec.slug, anchor, process.env, {
      run: at >= declaredAt ? runId : undefined,
    }).catch(refuse);
    return [accepted];
  });

  return {
    name,
    run,
    publicSpec,
    id,
    installation: declareDynamic("Installation", name, {}, { parent }).tag,
    specJson: accepted.spec,
    placement: accepted.outline,
    defaulted,
    retiredKeys: declareRetiredKeys(name, parent, accepted.exposedKey),
    allowReplace,
    revision: accepted.revision,
    secretSpec: pulumi
      .all([spec, declareSecrets(name, publicSpec, { parent }), declareSeed(name, parent)])
      .apply(([known, generated, seed]) => ({ spec: known, keyring: keyringOf(known, generated, seed) })),
    options: { parent, dependsOn: isRealUpdate() ? logIsOpen : [accepted] },
    log: () => log ?? refuse("The audit log is not open."),
  };
}
