import * as pulumi from "@pulumi/pulumi";
import { RandomId } from "@pulumi/random";
import { isIPv6 } from "node:net";
import { openAnchoredLog } from "../audit/anchored-log";
import type { AuditLog } from "../audit/log";
import { domainNeedsOf } from "../clouds/dns/domain-checks";
import { unlessThrows } from "../core/errors";
import { type ManagedRun, managedRunOf } from "../core/managed-run";
import { declareDynamicProvider } from "../engine/dynamic-resources";
import { valueOf } from "../engine/output-value";
import { underMocks } from "../engine/sdk-internals";
import { checkUserData } from "../host/cloud-init";
import { keyringOf } from "../host/keyring";
import { type SpecRequest, parseRequest } from "../spec/defaults";
import { placementOf } from "../spec/placement";
import { SSH } from "../spec/schema";
import type { StoredSpare } from "../spec/spare";
import type { TenantSpec } from "../spec/types";
import { configuredTokens } from "./clouds";
import { declareDynamic } from "./dynamic/declare";
import { withAddedPeers } from "./dynamic/vpn-peers";
import { declareSecrets } from "./generated-secrets";
import { declareRetiredKeys, declareSeed } from "./ssh-key";
import { type ExtendingTenantArgs, type LateValue, type TenantArgs, mapLate } from "./tenant-args";
import { type TenantContext, isRealUpdate, refuse } from "./tenant-context";

/** A spec that this process has parsed already, which a dry run gives to `Tenant` in the place of arguments. */
export class CheckedSpec {
  constructor(readonly request: SpecRequest) {}
}

function parse(args: unknown, run: ManagedRun | undefined): SpecRequest {
  const folder = pulumi.runtime.getRootDirectory() || process.cwd();
  try {
    const keyOptional = underMocks() || run?.spare !== undefined;
    return parseRequest(args, { folder, env: process.env, keyOptional, accepted: run !== undefined });
  } catch (error) {
    refuse(error);
  }
}

/** The value of an Output, which must not be a secret where its key is stored and shown in the clear. */
function checked({ key, path, value }: LateValue): pulumi.Output<unknown> {
  if (!key.mayBeOutput) return value;
  const fix = path.startsWith("app.env.") ? "Move it to app.secretEnv" : "Give one that holds no secret";
  const message = `${path}: is a secret Output, and this key is shown in previews and logs. ${fix}, or wrap it in pulumi.unsecret().`;
  const isAllowed = pulumi.isSecret(value).then((isSecret) => !isSecret || refuse(message));
  return pulumi.all([value, isAllowed]).apply(([known]) => known);
}

/** What a tenant's arguments ask for. */
export interface Arguments extends SpecRequest {
  /** The spec with its true values. Only where some of those are Outputs is it parsed again, once they are known. */
  secretSpec: pulumi.Output<TenantSpec>;
  /** The same, except in a preview: a placeholder for an image that is yet to be built leaves most phases known. */
  plannedSpec: pulumi.Output<TenantSpec>;
  lateHosts: TenantContext["lateHosts"];
  run: ManagedRun | undefined;
}

/** Checks all that can be known of the arguments, before any resource is declared. */
export function readArguments(args: TenantArgs | ExtendingTenantArgs | CheckedSpec): Arguments {
  const run = managedRunOf(process.env);
  const lateHosts = new Map<string, pulumi.Output<string>>();
  const whole = (request: SpecRequest): Arguments => {
    const secretSpec = pulumi.secret(request.spec);
    return { ...request, secretSpec, plannedSpec: secretSpec, lateHosts, run };
  };
  if (args instanceof CheckedSpec) return whole(args.request);
  const parsedWith = (valueFor: (late: LateValue) => unknown): pulumi.Output<TenantSpec> =>
    pulumi.secret(mapLate(args, valueFor) as object).apply((known) => parse(known, run).spec);
  try {
    const all: LateValue[] = [];
    const withPlaceholders = mapLate(args, (late) => all.push(late) && late.placeholder);
    const request = parse(withPlaceholders, run);
    // The library has checked a new spec. A stored one, whose servers have booted, must not stop a rotation or a rollback.
    if (!run) checkUserData(request.spec, request.origins);
    for (const warning of request.warnings ?? []) void pulumi.log.warn(warning);
    if (all.length === 0) return whole(request);

    for (const { placeholder, value } of all.filter(({ key }) => key === SSH.host)) {
      // A bad host is refused with the spec, which its server waits for.
      const tidied = (given: unknown): string => unlessThrows(() => SSH.host.schema.parse(given)) ?? "";
      lateHosts.set(placeholder, value.apply(tidied));
    }
    const secretSpec = parsedWith(checked).apply((spec) => refuseLateIpv6(spec, request.spec, lateHosts));
    const plannedSpec = pulumi.runtime.isDryRun()
      ? parsedWith(({ key, value, placeholder }) =>
          key.mayBeOutput ? valueOf(value).then((known) => known ?? placeholder) : value,
        )
      : secretSpec;
    return { ...request, secretSpec, plannedSpec, lateHosts, run };
  } catch (error) {
    refuse(error);
  }
}

/** A DNS record's type is part of its resource's name, so it is chosen before an Output is known. */
function refuseLateIpv6(spec: TenantSpec, declared: TenantSpec, lateHosts: Arguments["lateHosts"]): TenantSpec {
  spec.servers.forEach(({ label, ssh }, index) => {
    if (!isIPv6(ssh?.host ?? "") || !lateHosts.has(`${declared.servers[index]?.ssh?.host}`)) return;
    refuse(`servers[${label}].ssh.host: is an Output with an IPv6 address. Give the IPv4 one, or a plain value.`);
  });
  return spec;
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
  { spec: publicSpec, secretSpec: given, plannedSpec, lateHosts, defaulted, run }: Arguments,
): TenantContext & { specJson: pulumi.Output<string> } {
  const declaredAt = Date.now();
  declareDynamicProvider(name, parent);
  const { added, retired } = declareDynamic("Peers", name, { listed: publicSpec.vpn.peers }, { parent });
  const withPeers = (spec: pulumi.Output<TenantSpec>): pulumi.Output<TenantSpec> =>
    pulumi.all([spec, added]).apply(([known, peers]) => withAddedPeers(known, peers));
  // A preview takes an output that the stack lacks for unknown.
  const retiredVpnKeys = valueOf(retired);
  const kept = { parent, protect: publicSpec.protect || undefined };
  const id = new RandomId(name, { byteLength: 8 }, kept).hex;
  const specJson = withPeers(given).apply((known) => JSON.stringify(known));
  const allowReplace = allowedReplacements(run);
  const cloudflareToken = new pulumi.Config("cloudflare").getSecret("apiToken");
  const cloudTokens = configuredTokens();
  const spare = run?.spare as StoredSpare | undefined;
  const accepted = declareDynamic(
    "Charter",
    name,
    {
      outline: placementOf(publicSpec),
      expiresAt: publicSpec.expiresAt ?? "",
      suspendedAt: undefined,
      move: undefined,
      spare,
      fromSpare: undefined,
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
    spare,
    fromSpare: isRealUpdate() ? valueOf(accepted.fromSpare) : Promise.resolve(undefined),
    publicSpec,
    lateHosts,
    id,
    installation: declareDynamic("Installation", name, {}, { parent }).tag,
    specJson: accepted.spec,
    placement: accepted.outline,
    defaulted,
    retiredKeys: declareRetiredKeys(name, parent, accepted.exposedKey),
    allowReplace,
    revision: accepted.revision,
    isSuspended: isRealUpdate() ? accepted.suspendedAt.apply(Boolean) : pulumi.output(false),
    secretSpec: pulumi
      .all([
        withPeers(plannedSpec),
        declareSecrets(name, publicSpec, { parent }),
        declareSeed(name, parent),
        retiredVpnKeys,
      ])
      .apply(([known, generated, seed, vpnKeys]) => ({
        spec: known,
        keyring: keyringOf(known, generated, seed, vpnKeys),
      })),
    options: { parent, dependsOn: isRealUpdate() ? logIsOpen : [accepted] },
    log: () => log ?? refuse("The audit log is not open."),
  };
}
