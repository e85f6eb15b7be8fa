import type { Anchor } from "../../audit/records";
import { createdServers } from "../../clouds";
import type { Owned } from "../../clouds/owned";
import { CLOUD_RESOURCES } from "../../components/clouds";
import type { Addresses } from "../../components/clouds/types";
import type { DerivedOf, InputsOf } from "../../components/dynamic/declare";
import * as names from "../../components/resource-names";
import type { DynamicKind } from "../../components/resource-names";
import { mapValues } from "../../core/data";
import { type KeyPair, keyPairFromSeed, seedFromPassword } from "../../core/key-pair";
import { type StackContents, type StoredResource, nameOf, typeOf, typesOf } from "../../engine/checkpoint";
import { type Keyring, type SecretValues, keyringOf } from "../../host/keyring";
import { type StepResult, parseReport } from "../../host/report";
import type { Defaulted } from "../../spec/defaults";
import { namesOf } from "../../spec/hostnames";
import { type StoredMove, isCommitted, isPassingLabel, newLabel, withPlacements } from "../../spec/move";
import { EXISTING, type ServerPlacement, type TenantPlacement } from "../../spec/placement";
import type { CloudName, CloudServerSpec, TenantSpec } from "../../spec/types";
import { type SshTarget, pinnedJump } from "../../ssh/logins";
import { factsOf } from "../../ssh/run-phase";
import type { Leftover } from "../types";

/** Something in a cloud that the stack knows of. */
export interface Tracked extends Leftover {
  kind: Owned["kind"];
  urn: string;
  /** Its resource's name without the tenant's prefix. For an instance or a firewall, that is the server's label. */
  server: string;
}

const CLOUD_TYPES = new Map<string, Pick<Tracked, "cloud" | "kind">>([
  [names.RECORD_TYPE, { cloud: "cloudflare", kind: "record" }],
  ...Object.entries(CLOUD_RESOURCES).flatMap(([cloud, { types }]) =>
    Object.entries(types).map(([kind, type]) => [type, { cloud, kind: kind as Owned["kind"] }] as const),
  ),
]);

export const cloudKindOf = (type: string): Pick<Tracked, "cloud" | "kind"> | undefined => CLOUD_TYPES.get(type);
const isOurType = (type: string): boolean =>
  CLOUD_TYPES.has(type) ||
  type === names.COMMAND_TYPE ||
  /^(hiveforge|random|pulumi-nodejs:dynamic\/hiveforge):/.test(type);

/** What to call a cloud's resource in a message, such as `linode instance app`. */
export function cloudSubjectOf(urn: string, tenantName = names.DEFAULT_TENANT_NAME): string | undefined {
  const subject = cloudKindOf(typeOf(urn));
  return subject && `${subject.cloud} ${subject.kind} ${nameOf(urn).slice(tenantName.length + 1)}`;
}

/** A tenant as its stack has it. It reads resources, not stack outputs, because a run that fails registers none. */
export class TenantState {
  readonly resources: StoredResource[];
  readonly wasInterrupted: boolean;
  /** The URNs that an engine was changing when it died. */
  readonly unsettled: string[];
  /** The component's name, which prefixes its resources' names. */
  readonly name: string | undefined;

  /** @param isPart Whether these are one tenant's resources, out of a stack that holds more. */
  constructor(
    { resources, pending }: StackContents = { resources: [], pending: [] },
    private readonly isPart = false,
  ) {
    [this.resources, this.unsettled, this.wasInterrupted] = [resources, pending, pending.length > 0];
    const component = this.ofType(names.TENANT_TYPE)[0];
    this.name = component && nameOf(component.urn);
  }

  /** One tenant of a stack of somebody's own program, which may hold other tenants and resources of the same types. */
  of(slug: string): TenantState {
    const component = this.ofType(names.dynamicType("Charter"))[this.slugs.indexOf(slug)]?.parent;
    if (!this.isShared || component === undefined) return this;
    const urns = new Set([component]);
    // A stack lists every parent before its children.
    for (const { urn, parent } of this.resources) if (parent !== undefined && urns.has(parent)) urns.add(urn);
    const resources = this.resources.filter(({ urn }) => urns.has(urn));
    return new TenantState({ resources, pending: this.unsettled.filter((urn) => urns.has(urn)) }, true);
  }

  ofType(type: string): StoredResource[] {
    return this.resources.filter((resource) => resource.type === type);
  }

  find(type: string, name: string): StoredResource | undefined {
    return this.ofType(type).find(({ urn }) => nameOf(urn) === name);
  }

  /** @param part What follows the tenant's name in the resource's, such as a server's label. */
  dynamic<K extends DynamicKind>(kind: K, part?: string): (InputsOf<K> & DerivedOf<K>) | undefined {
    const name = part === undefined ? `${this.name}` : `${this.name}-${part}`;
    return this.find(names.dynamicType(kind), name)?.outputs as (InputsOf<K> & DerivedOf<K>) | undefined;
  }

  /** A stack that holds anything besides one tenant belongs to somebody's own program. Ours would delete the rest. */
  get isShared(): boolean {
    const isOurs = ({ urn, type }: StoredResource): boolean =>
      type.startsWith("pulumi:") ||
      (typesOf(urn)[0] === names.TENANT_TYPE && nameOf(urn).startsWith(`${this.name}`) && isOurType(type));
    return this.isPart || this.ofType(names.TENANT_TYPE).length > 1 || !this.resources.every(isOurs);
  }

  get slugs(): string[] {
    return this.ofType(names.dynamicType("Charter")).map(({ outputs }) => (outputs?.outline as TenantPlacement).slug);
  }

  get placement(): TenantPlacement | undefined {
    return this.dynamic("Charter")?.outline;
  }

  /** The placement with the servers that really exist, which after a failed run are not those of any one spec. */
  get builtPlacement(): TenantPlacement | undefined {
    const outline = this.placement;
    const described = [...(outline?.servers ?? []), ...(this.healthySpec?.servers ?? [])];
    const built = (urn: string, rest: Omit<ServerPlacement, "label" | "role">): ServerPlacement => {
      const label = this.labelOf(urn);
      return { label, role: described.find((server) => server.label === label)?.role ?? "all-in-one", ...rest };
    };
    const planned = [this.healthySpec, this.spec].flatMap((spec) => (spec ? createdServers(spec) : []));
    const own = this.instances.filter(({ server }) => !isPassingLabel(server));
    const created = own.map(({ urn, cloud, server }) => {
      const { inputs = {} } = this.resources.find((resource) => resource.urn === urn) ?? {};
      const { placement } = CLOUD_RESOURCES[cloud as CloudName];
      const plan = planned.find((each) => each.label === server && each.cloud === cloud)?.plan;
      return built(urn, { cloud, region: `${inputs[placement.region]}`, plan, image: `${inputs[placement.image]}` });
    });
    const existing = this.ofType(names.dynamicType("Contact")).map(({ urn }) => built(urn, { cloud: EXISTING }));
    return outline && { ...outline, protect: this.isProtected, servers: [...created, ...existing] };
  }

  /** Ignores the `Healthy` marker. Only a run that passes unprotects it, so it would block destroying a broken tenant. */
  get isProtected(): boolean {
    return this.resources.some(({ protect, type }) => protect && type !== names.dynamicType("Healthy"));
  }

  /** What a run that passed its health checks should then have deleted, and did not. */
  get unwanted(): Tracked[] {
    const { placement } = this;
    if (!placement || !this.dynamic("Healthy") || this.isMidEdit || this.move) return [];
    const { name, target } = this.dynamic("Charter")?.domain?.delegation ?? {};
    const served = [name, target, ...placement.servers.flatMap((each) => namesOf(placement, each))];
    const dnsNames = placement.dns === "cloudflare" ? served : [];
    return this.tracked.filter(({ kind, cloud, label, server }) => {
      if (kind === "record") return !dnsNames.includes(`${label.split(" ")[1]}`);
      return !placement.servers.some((each) => each.cloud === cloud && (kind === "key" || each.label === server));
    });
  }

  private labelOf(urn: string): string {
    return nameOf(urn).slice(`${this.name}`.length + 1);
  }

  get tenantId(): string | undefined {
    return this.dynamic("Charter")?.tenantId;
  }

  /** Empty for a tenant that does not expire. A stack from before release 0.3.0 has it only in its encrypted spec. */
  get expiresAt(): string | undefined {
    const { spec } = this;
    const stored = this.find(names.dynamicType("Charter"), `${this.name}`)?.inputs?.expiresAt as string | undefined;
    return spec ? (spec.expiresAt ?? "") : stored;
  }

  /** Since when it is suspended, if it is. It is no secret. */
  get suspendedAt(): string | undefined {
    return this.dynamic("Charter")?.suspendedAt || undefined;
  }

  /** A move that is not over. It is no secret. */
  get move(): StoredMove | undefined {
    return this.dynamic("Charter")?.move;
  }

  /** The new servers of a move that is not committed, under their passing labels. They may not exist yet. */
  get incoming(): CloudServerSpec[] {
    const { move, spec } = this;
    if (!move || !spec || isCommitted(move)) return [];
    return createdServers(withPlacements(spec, move.servers))
      .filter((server) => move.servers.some(({ label }) => label === server.label))
      .map((server) => ({ ...server, label: newLabel(server.label) }));
  }

  /** The spec that was tried last. */
  get spec(): TenantSpec | undefined {
    return JSON.parse(this.dynamic("Charter")?.spec ?? "null") ?? undefined;
  }

  /** The spec that was healthy last, if one ever was. */
  get healthySpec(): TenantSpec | undefined {
    return JSON.parse(this.dynamic("Healthy")?.spec ?? "null") ?? undefined;
  }

  /** Whether a tenant that was healthy has since accepted a spec that has not become so. */
  get isMidEdit(): boolean {
    const healthy = this.dynamic("Healthy");
    return healthy !== undefined && healthy.revision !== this.dynamic("Charter")?.revision;
  }

  get isHealthy(): boolean {
    const healthy = this.dynamic("Healthy");
    const commands = this.ofType(names.COMMAND_TYPE);
    return (
      healthy !== undefined &&
      healthy.revision === this.dynamic("Charter")?.revision &&
      !this.wasInterrupted &&
      !this.move &&
      this.unwanted.length === 0 &&
      !this.resources.some(({ pendingReplacement }) => pendingReplacement) &&
      healthy.executions.every((execution) => commands.some(({ id }) => id === execution))
    );
  }

  get anchor(): Anchor | undefined {
    const holders = [...this.ofType(names.dynamicType("Charter")), ...this.ofType(names.dynamicType("AuditEntry"))];
    return holders.map(({ outputs }) => outputs?.anchor as Anchor).sort((a, b) => b.seq - a.seq)[0];
  }

  get keyring(): Keyring | undefined {
    return this.keyringFor(this.spec);
  }

  /** The generated secrets, with those that `spec` gives in their place. */
  keyringFor(spec: TenantSpec | undefined): Keyring | undefined {
    const generated = mapValues(names.GENERATED, (secret) => this.password(`${this.name}-${secret}`));
    const seed = this.seed ?? this.exposedSeed;
    if (!spec || !seed || Object.values(generated).includes(undefined)) return undefined;
    return keyringOf(spec, generated as SecretValues, seed, this.dynamic("Peers")?.retired);
  }

  private password(name: string): string | undefined {
    return this.find(names.PASSWORD_TYPE, name)?.outputs?.result as string | undefined;
  }

  /** The seed of the SSH key. A stack of release 0.1.0 has none until its next `up`. */
  get seed(): string | undefined {
    const password = this.password(names.sshKeyName(`${this.name}`));
    return password && seedFromPassword(password);
  }

  private get exposedSeed(): string | undefined {
    return this.find(names.EXPOSED_SEED_TYPE, names.sshKeyName(`${this.name}`))?.outputs?.base64 as string | undefined;
  }

  /** The SSH keys that were the tenant's, and that a server may still accept in the place of the keyring's. */
  get retiredKeys(): KeyPair[] {
    const seeds = [...(this.dynamic("RetiredKeys")?.seeds ?? []), this.seed && this.exposedSeed];
    return seeds.flatMap((seed) => (seed ? [keyPairFromSeed(Buffer.from(seed, "base64"))] : []));
  }

  /** The keys that the last spec left out. */
  get defaulted(): Defaulted {
    return this.dynamic("Charter")?.defaulted ?? {};
  }

  /** The audit entry of a phase that has passed. Unlike its Command, it stays while the phase runs again. */
  auditEntry(label: string, phase: string): { anchor: Anchor } | undefined {
    return this.dynamic("AuditEntry", `${label}-${phase}`);
  }

  get tracked(): Tracked[] {
    return this.resources.flatMap(({ urn, type, id, outputs = {}, pendingReplacement }) => {
      const kind = cloudKindOf(type);
      const label = kind?.kind === "record" ? `${outputs.type} ${outputs.name}` : `${outputs.label ?? outputs.name}`;
      // One that waits for its replacement is already gone.
      return kind && !pendingReplacement ? [{ ...kind, urn, id: `${id}`, label, server: this.labelOf(urn) }] : [];
    });
  }

  get instances(): Tracked[] {
    return this.tracked.filter(({ kind }) => kind === "instance");
  }

  /** The addresses of the servers among these. */
  addressesOf(items: readonly Tracked[]): string[] {
    return items.flatMap((item) => {
      const server = item.kind === "instance" && this.withAddresses(item);
      return server ? [server.ipv4, server.ipv6] : [];
    });
  }

  private withAddresses(instance: Tracked): (Tracked & Addresses) | undefined {
    const outputs = this.resources.find(({ urn }) => urn === instance.urn)?.outputs;
    return outputs && { ...instance, ...CLOUD_RESOURCES[instance.cloud as CloudName].addressesOf(outputs) };
  }

  instance(label: string): (Tracked & Addresses) | undefined {
    // A server that is moving to another cloud has two for a while.
    const instances = this.instances.filter(({ server }) => server === label);
    const wanted = this.placement?.servers.find((server) => server.label === label)?.cloud;
    const instance = instances.find(({ cloud }) => cloud === wanted) ?? instances[0];
    return instance && this.withAddresses(instance);
  }

  /** What its DNS names point at. */
  address(label: string): string | undefined {
    return this.dynamic("Contact", label)?.address ?? this.instance(label)?.ipv4;
  }

  /** The Command of a phase that has passed and need not run again. */
  command(label: string, phase: string): StoredResource | undefined {
    const command = this.find(names.COMMAND_TYPE, names.phaseName(`${this.name}`, label, phase));
    return command?.pendingReplacement ? undefined : command;
  }

  steps(label: string, phase: string): StepResult[] | undefined {
    const stdout = this.command(label, phase)?.outputs?.stdout;
    return typeof stdout === "string" ? parseReport(stdout) : undefined;
  }

  /** Where a server's sshd may be listening, the wanted port first. */
  sshPorts(label: string): number[] | undefined {
    return this.dynamic("SshPorts", label)?.ports;
  }

  /** Where a server is, once its host key is pinned. */
  sshTarget(label: string, knownHostKey?: string): (SshTarget & { hostKey: string }) | undefined {
    const contact = this.dynamic("Contact", label);
    const host = contact?.host ?? this.instance(label)?.ipv4;
    const hostKey = contact?.pinnedKey ?? factsOf(this.steps(label, "ready") ?? []).hostKey ?? knownHostKey;
    const ports = this.sshPorts(label);
    const tenantPrivateKey = this.keyring?.sshKey.privateKey;
    if (!host || !hostKey || !ports || !tenantPrivateKey) return undefined;
    const pin = this.dynamic("JumpHost", label);
    const jump = pin && pinnedJump(label, [this.spec, this.healthySpec], pin);
    return { host, hostKey, ports, jump, nodePort: contact?.nodePort, tenantPrivateKey, retiredKeys: this.retiredKeys };
  }
}
