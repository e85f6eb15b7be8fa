import * as pulumi from "@pulumi/pulumi";
import { RandomId } from "@pulumi/random";
import { openAnchoredLog } from "../audit/anchored-log";
import type { AuditLog } from "../audit/log";
import { domainNeedsOf } from "../clouds/dns/domain-checks";
import { checkUserData } from "../host/cloud-init";
import { keyringOf } from "../host/keyring";
import { type SpecRequest, parseRequest } from "../spec/defaults";
import { type ParseOptions, parseSpec } from "../spec/parse";
import { placementOf } from "../spec/placement";
import { configuredTokens } from "./clouds";
import { type TenantContext, isRealUpdate, refuse, underMocks } from "./context";
import { declareDynamic, declareDynamicProvider } from "./dynamic/declare";
import { ALLOW_REPLACE_VARIABLE, isManagedRun } from "./dynamic/handler";
import { withAddedPeers } from "./dynamic/vpn-peers";
import { declareSecrets } from "./generated-secrets";
import { DRY_RUN_STACK } from "./resource-names";
import { declareRetiredKeys, declareSeed } from "./ssh-key";
import { type TenantArgs, withPlaceholders } from "./tenant-args";

function parseOptions(): ParseOptions {
  // A dry run's spec is complete, and its caller may have given another environment than this process's.
  const env = underMocks() && pulumi.getStack() === DRY_RUN_STACK ? {} : process.env;
  return {
    folder: pulumi.runtime.getRootDirectory() || process.cwd(),
    env,
    keyOptional: underMocks(),
    accepted: isManagedRun(),
  };
}

/** Checks all that can be known of the arguments before any resource is declared. */
export function publicSpecOf(args: TenantArgs): SpecRequest {
  try {
    const request = parseRequest(withPlaceholders(args), parseOptions());
    checkUserData(request.spec);
    return request;
  } catch (error) {
    refuse(error);
  }
}

/** One label, several with commas, or a list. */
function allowedReplacements(): string[] {
  const labels = isManagedRun()
    ? process.env[ALLOW_REPLACE_VARIABLE]
    : new pulumi.Config("hiveforge").get("allowReplace");
  return labels?.match(/[\w-]+/g) ?? [];
}

/** Declares what every other resource of a tenant waits for: its secrets, its id and the charter. */
export function declareAcceptedSpec(
  parent: pulumi.Resource,
  name: string,
  args: TenantArgs,
  { spec: publicSpec, defaulted }: SpecRequest,
): TenantContext & { specJson: pulumi.Output<string> } {
  const declaredAt = Date.now();
  const options = parseOptions();
  const given = pulumi.secret(args as object).apply((known) => {
    try {
      return parseSpec(known, options);
    } catch (error) {
      refuse(error);
    }
  });
  declareDynamicProvider(name, parent);
  const { added } = declareDynamic("Peers", name, { listed: publicSpec.vpn.peers }, { parent });
  const spec = pulumi.all([given, added]).apply(([known, peers]) => withAddedPeers(known, peers));
  const kept = { parent, protect: publicSpec.protect || undefined };
  const id = new RandomId(name, { byteLength: 8 }, kept).hex;
  const specJson = spec.apply((known) => JSON.stringify(known));
  const allowReplace = allowedReplacements();
  const cloudflareToken = new pulumi.Config("cloudflare").getSecret("apiToken");
  const cloudTokens = configuredTokens();
  const charter = declareDynamic(
    "Charter",
    name,
    {
      outline: placementOf(publicSpec),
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
  const accepted = pulumi.all([charter.anchor, charter.run, charter.at]).apply(async ([anchor, run, at]) => {
    if (!isRealUpdate()) return [charter];
    // A charter that was updated just now has already named this run.
    log = await openAnchoredLog(publicSpec.slug, anchor, process.env, {
      run: at >= declaredAt ? run : undefined,
    }).catch(refuse);
    return [charter];
  });

  return {
    name,
    publicSpec,
    id,
    installation: declareDynamic("Installation", name, {}, { parent }).tag,
    specJson: charter.spec,
    outline: charter.outline,
    defaulted,
    retiredKeys: declareRetiredKeys(name, parent, charter.exposedKey),
    allowReplace,
    revision: charter.revision,
    secretSpec: pulumi
      .all([spec, declareSecrets(name, publicSpec, { parent }), declareSeed(name, parent)])
      .apply(([known, generated, seed]) => ({ spec: known, keyring: keyringOf(known, generated, seed) })),
    options: { parent, dependsOn: isRealUpdate() ? accepted : [charter] },
    log: () => log ?? refuse("The audit log is not open."),
  };
}
