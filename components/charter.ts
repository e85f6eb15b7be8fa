import * as pulumi from "@pulumi/pulumi";
import { RandomId } from "@pulumi/random";
import type { AuditLog } from "../audit/log";
import { checkUserData } from "../host/cloud-init";
import { openAnchoredLog } from "../remote/anchor";
import { domainNeedsOf } from "../remote/domain";
import { keyringOf } from "../remote/keyring";
import { type SpecRequest, parseRequest } from "../spec/defaults";
import { outlineOf } from "../spec/edits";
import { type ParseOptions, parseSpec } from "../spec/parse";
import { type TenantArgs, withPlaceholders } from "./args";
import { type TenantContext, isRealUpdate, refuse, underMocks } from "./context";
import { ALLOW_REPLACE_VARIABLE, isManagedRun } from "./dynamic/handler";
import { withAddedPeers } from "./dynamic/peers";
import { declareDynamic, declareDynamicProvider } from "./dynamic/resource";
import { DRY_RUN_STACK } from "./names";
import { declareSecrets } from "./secrets";
import { declareRetiredKeys, declareSeed } from "./ssh-key";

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
export function shapeOf(args: TenantArgs): SpecRequest {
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
export function declareCharter(
  parent: pulumi.Resource,
  name: string,
  args: TenantArgs,
  { spec: shape, defaulted }: SpecRequest,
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
  const { added } = declareDynamic("Peers", name, { listed: shape.vpn.peers }, { parent });
  const spec = pulumi.all([given, added]).apply(([known, peers]) => withAddedPeers(known, peers));
  const kept = { parent, protect: shape.protect || undefined };
  const id = new RandomId(name, { byteLength: 8 }, kept).hex;
  const specJson = spec.apply((known) => JSON.stringify(known));
  const allowReplace = allowedReplacements();
  const cloudflareToken = new pulumi.Config("cloudflare").getSecret("apiToken");
  const cloudTokens = pulumi.output({
    LINODE_API_TOKEN: new pulumi.Config("linode").getSecret("token"),
    HCLOUD_TOKEN: new pulumi.Config("hcloud").getSecret("token"),
  });
  const charter = declareDynamic(
    "Charter",
    name,
    {
      outline: outlineOf(shape),
      tenantId: id,
      spec: specJson,
      defaulted,
      exposedKey: false,
      allowReplace,
      used: [],
      domain: domainNeedsOf(shape),
      cloudflareToken,
      cloudTokens,
    },
    { ...kept, additionalSecretOutputs: ["spec", "cloudflareToken", "cloudTokens"] },
  );

  let log: AuditLog | undefined;
  const accepted = pulumi.all([charter.anchor, charter.run, charter.at]).apply(async ([anchor, run, at]) => {
    if (!isRealUpdate()) return [charter];
    // A charter that was updated just now has already named this run.
    log = await openAnchoredLog(shape.slug, anchor, process.env, { run: at >= declaredAt ? run : undefined }).catch(
      refuse,
    );
    return [charter];
  });

  return {
    name,
    shape,
    id,
    installation: declareDynamic("Installation", name, {}, { parent }).tag,
    specJson: charter.spec,
    outline: charter.outline,
    defaulted,
    retiredKeys: declareRetiredKeys(name, parent, charter.exposedKey),
    allowReplace,
    revision: charter.revision,
    sealed: pulumi
      .all([spec, declareSecrets(name, shape, { parent }), declareSeed(name, parent)])
      .apply(([known, generated, seed]) => ({ spec: known, keyring: keyringOf(known, generated, seed) })),
    options: { parent, dependsOn: isRealUpdate() ? accepted : [charter] },
    log: () => log ?? refuse("The audit log is not open."),
  };
}
