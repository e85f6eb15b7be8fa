import * as pulumi from "@pulumi/pulumi";
import type { Anchor } from "../audit/records";
import { describeRecords } from "../clouds/dns/name-servers";
import { type Credentials, credentialsOf } from "../host/credentials";
import type { DomainRecords } from "../host/domain-records";
import { hasDeferred } from "../host/phases/suspension";
import type { Phase } from "../host/steps";
import type { DnsRecord } from "../spec/dns-record";
import { serviceHost, urlOf } from "../spec/hostnames";
import { noticesOf } from "../spec/notices";
import { runs } from "../spec/roles";
import { type CheckedSpec, declareAcceptedSpec, readArguments } from "./accepted-spec";
import { customerDomains } from "./customer-domains";
import { declareRecords, madeRecords } from "./dns/records";
import { findZone, parkRecords } from "./dns/zone";
import { declareDynamic } from "./dynamic/declare";
import { imagesIn } from "./dynamic/releases";
import { declareBuildPhases, moveBuildOf } from "./move";
import { type DeclaredPhase, declarePhases } from "./phases/commands";
import { TimeLimit } from "./phases/time-limit";
import { UnloggedResults } from "./phases/unlogged-results";
import { loadPlugins } from "./plugins";
import { TENANT_TYPE } from "./resource-names";
import { type ServerOutputs, newestAnchor, serverOutputs } from "./server-outputs";
import { declareServers, siblingsOf } from "./servers";
import type { ExtendingTenantArgs, TenantArgs } from "./tenant-args";
import { isRealUpdate } from "./tenant-context";

export interface TenantOutputs {
  slug: string;
  /** The app's address, or else the registry's. */
  url: string | null;
  /** The registry's host name. */
  registry: string | null;
  sshPort: number;
  servers: pulumi.Output<ServerOutputs[]>;
  /** The records that were made, or with `dns: manual` those to make. */
  records: pulumi.Output<DnsRecord[]>;
  /** The customer's own domains, each with the records that the customer has to make. */
  domains: pulumi.Output<DomainRecords[]>;
  /** The audit key's id, and the log's head after the last phase. */
  audit: pulumi.Output<Anchor>;
  /** Secret. */
  credentials: pulumi.Output<Credentials>;
  /** Secret. The key that hiveforge logs in with. */
  sshPrivateKey: pulumi.Output<string>;
}

/** One customer's servers: created, named in DNS, hardened, serving HTTPS and proven healthy. */
export class Tenant extends pulumi.ComponentResource {
  readonly slug: pulumi.Output<string>;
  readonly url: pulumi.Output<string | null>;
  readonly registry: pulumi.Output<string | null>;
  readonly servers: TenantOutputs["servers"];
  readonly records: TenantOutputs["records"];
  readonly domains: TenantOutputs["domains"];
  readonly audit: TenantOutputs["audit"];
  readonly credentials: TenantOutputs["credentials"];
  /** All of the outputs, ready to be exported from a stack. */
  readonly outputs: TenantOutputs;
  /** What each Command would run, by its name, as soon as that is known. A dry run plays these. */
  readonly plannedPhases = new Map<string, Phase>();

  constructor(
    name: string,
    args: TenantArgs | ExtendingTenantArgs | CheckedSpec,
    options?: pulumi.ComponentResourceOptions,
  ) {
    const read = readArguments(args);
    super(TENANT_TYPE, name, {}, options);

    const context = declareAcceptedSpec(this, name, read);
    const { publicSpec } = context;
    // Nothing billable is made for a tenant whose zone, or one of whose plugins, is not there.
    const zone = loadPlugins(context).then(() => findZone(context));
    const accepted = context.options.dependsOn;
    context.options.dependsOn = pulumi.output(zone).apply(() => accepted ?? []) as pulumi.Output<pulumi.Resource[]>;

    const move = moveBuildOf(context);
    const { machines, incoming } = declareServers(context, (addresses) => parkRecords(zone, addresses), move);
    const cap = new TimeLimit(publicSpec.wallClockCapSeconds, machines.length + incoming.length);
    const unlogged = new UnloggedResults(context.log);
    if (move) for (const machine of incoming) declareBuildPhases(move, { machine, cap, unlogged });
    const serving: pulumi.Resource[] = [];
    const chains = machines.map((machine) => {
      const records = declareRecords(context, zone, machine);
      const phases = declarePhases(context, {
        machine,
        records,
        cap,
        unlogged,
        siblings: siblingsOf(machine.server, machines),
        servicesAfter: serving.slice(-1),
        onPlanned: (command, phase) => this.plannedPhases.set(command, phase),
      });
      const [served, healthcheck] = [...phases.values()].slice(-2) as [DeclaredPhase, DeclaredPhase];
      serving.push(served.entry);
      return { machine, records, phases, healthcheck };
    });

    const records = pulumi.all(chains.map((chain) => chain.records)).apply((lists) => madeRecords(lists.flat()));
    const appChain = chains.find(({ machine }) => runs(machine.server.role, "app"));
    const services = chains.flatMap(({ phases }) => phases.get("services")?.steps ?? []);
    const executions = pulumi.all(chains.map(({ healthcheck }) => healthcheck.command.id));
    declareDynamic(
      "Healthy",
      name,
      {
        slug: publicSpec.slug,
        revision: context.revision,
        spec: context.specJson,
        executions: pulumi.all([executions, records]).apply(([ids]) => ids),
        images: appChain?.phases.get("services")?.steps.apply(imagesIn),
        isSuspended: context.isSuspended,
        isDeferred: pulumi.all(services).apply((reports) => reports.some(hasDeferred)),
      },
      {
        parent: this,
        dependsOn: chains.map(({ healthcheck }) => healthcheck.entry),
        additionalSecretOutputs: ["spec", "releases"],
        // A destroy deletes this first. Unprotected, it would go on to delete the DNS records before a protected instance stopped it.
        protect: publicSpec.protect || undefined,
      },
    );
    if (isRealUpdate() && !context.spare) {
      for (const notice of noticesOf(publicSpec)) void pulumi.log.warn(notice, this);
      if (publicSpec.dns === "manual")
        records.apply((all) => pulumi.log.info(`Make these DNS records:\n${describeRecords(all)}`, this));
    }

    this.outputs = {
      slug: publicSpec.slug,
      url: urlOf(publicSpec),
      registry: serviceHost(publicSpec, "registry") ?? null,
      sshPort: publicSpec.sshPort,
      servers: pulumi.all(chains.map(({ machine, phases }) => serverOutputs(machine, phases, publicSpec.sshPort))),
      records,
      domains: customerDomains(publicSpec, appChain, this),
      audit: newestAnchor(chains.flatMap(({ phases }) => [...phases.values()])),
      credentials: context.secretSpec.apply(({ spec, keyring }) => credentialsOf(spec, keyring)),
      sshPrivateKey: context.secretSpec.keyring.sshKey.privateKey,
    };
    this.slug = pulumi.output(this.outputs.slug);
    this.url = pulumi.output(this.outputs.url);
    this.registry = pulumi.output(this.outputs.registry);
    this.servers = this.outputs.servers;
    this.records = records;
    this.domains = this.outputs.domains;
    this.audit = this.outputs.audit;
    this.credentials = this.outputs.credentials;
    this.registerOutputs({ ...this.outputs });
  }
}
