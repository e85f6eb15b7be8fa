/*
 * The library checks an edit before it starts the engine, and records a run's start and end itself. Under plain Pulumi
 * nothing else runs, so these handlers take the place of three others and do that work too.
 */

import { openAnchoredLog } from "../../audit/anchored-log";
import { CloudflareApi } from "../../clouds/dns/cloudflare";
import { domainNeedsOf, domainProblems } from "../../clouds/dns/domain-checks";
import { type Problem, refuseAny } from "../../core/errors";
import type { Environment } from "../../core/home";
import { objectsOf } from "../../engine/storage/objects";
import { readChange, refuseFormerPassphrase } from "../../engine/storage/passphrase-change";
import { enrollment, requireWindow } from "../../enrollment/client";
import { registryObjections } from "../../host/app/registry-replacement";
import { composeObjections } from "../../spec/compose/objections";
import { identityOf, windowNeeds } from "../../spec/enrollment-window";
import { expiryProblems } from "../../spec/expiry";
import { lostDisks, objectionsTo, placementOf } from "../../spec/placement";
import type { TenantSpec } from "../../spec/types";
import {
  type AcceptedSpecInputs,
  accept,
  acceptedSpec,
  knownSpec,
  objectionsOfMove,
  withStoredDefaults,
} from "./accepted-spec";
import { takenNamesFor } from "./domain-claims";
import { existingServer, isPinned } from "./existing-server";
import { appendToLastRun, healthy } from "./healthy";
import { carryPermissions, spentProblems } from "./spent-allow-replace";

const asReason = ({ path, message }: Problem): string => `${path}: ${message}`;

function cloudflareOf({ domain, cloudflareToken }: AcceptedSpecInputs): CloudflareApi | undefined {
  if (domain.dns !== "cloudflare") return undefined;
  return cloudflareToken ? new CloudflareApi(cloudflareToken, process.env) : CloudflareApi.from(process.env);
}

/** A replacement deletes the old disk first, so the cloud is asked beforehand whether the new server can be had. */
async function replacementProblems(before: TenantSpec, spec: TenantSpec, env: Environment): Promise<Problem[]> {
  if (!lostDisks(placementOf(before), placementOf(spec)).some(({ goesFirst }) => goesFirst)) return [];
  const { createdServers } = await import("../../clouds/index.js");
  const { cloudProblems } = await import("../../clouds/checks.js");
  // A reviewer's preview has tokens that only read.
  return cloudProblems(spec, createdServers(before), env, { mustWrite: false });
}

/** Not checked in a preview, which needs no enrollment window and may run on a machine that does not know the nodes. */
async function requireEnrollment(spec: TenantSpec, old: TenantSpec | undefined, allowReplace: string[]): Promise<void> {
  const before = old && { enrollment: old.enrollment, identities: old.servers.map(identityOf) };
  await requireWindow(process.env, windowNeeds(before, spec, allowReplace));
  for (const { label, node, ssh } of spec.servers) {
    if (node === undefined || old?.servers.some((server) => server.node === node)) continue;
    await (await enrollment()).identityOfNode(process.env, { label, node, host: ssh.host });
  }
}

const checkedSpec: typeof acceptedSpec = {
  ...acceptedSpec,

  carryOver(accepted, proposed) {
    const completed = withStoredDefaults(accepted, proposed);
    return { ...completed, ...carryPermissions(accepted, completed) };
  },

  objections(accepted, proposed) {
    if (accepted.move) return objectionsOfMove(accepted);
    const [before, spec] = [knownSpec(accepted), knownSpec(proposed)];
    return [
      ...objectionsTo(accepted.outline, proposed.outline, proposed.allowReplace),
      ...spentProblems(proposed),
      ...expiryProblems(before?.expiresAt, spec?.expiresAt),
      ...(spec ? registryObjections(accepted.outline, before, spec) : []),
      ...(before && spec ? composeObjections(before, spec) : []),
    ].map(asReason);
  },

  async obstacles(proposed, accepted) {
    const [{ env }, before, spec] = [process, accepted && knownSpec(accepted), knownSpec(proposed)];
    const { domain: wanted, allowReplace, cloudTokens } = proposed;
    const held = before && domainNeedsOf(before);
    return [
      ...(spec && !accepted ? composeObjections(undefined, spec) : []),
      ...(before && spec ? await replacementProblems(before, spec, { ...env, ...cloudTokens }) : []),
      ...(await takenNamesFor(env, proposed.outline, accepted?.outline)),
      ...(await domainProblems({ wanted, held, allowReplace, api: cloudflareOf(proposed), env })),
    ].map(asReason);
  },

  async derive(inputs, stored) {
    const spec = JSON.parse(inputs.spec) as TenantSpec;
    // The engine refuses a former passphrase for a stack that exists, but would make a new stack under it.
    if (!stored) await refuseFormerPassphrase(await readChange(objectsOf(process.env)), process.env);
    if (!stored) refuseAny(expiryProblems(undefined, spec.expiresAt));
    await requireEnrollment(spec, stored && knownSpec(stored), inputs.allowReplace);
    refuseAny((await cloudflareOf(inputs)?.clashes(spec, inputs.tenantId)) ?? []);
    return accept(inputs, stored, [{ kind: "run", event: "started" }]);
  },

  // Everything else depends on this resource, so it is deleted last.
  async deleted({ outline, anchor }) {
    await openAnchoredLog(outline.slug, anchor, process.env)
      .then((log) => log.append({ kind: "destroy", event: "finished", status: "DESTROYED" }))
      .catch((error: Error) => console.warn(`This destroy is not in the audit log. ${error.message}`));
  },
};

const checkedExistingServer: typeof existingServer = {
  ...existingServer,
  async derive(inputs, stored) {
    // A spec that was accepted once is not checked again, though the run that was to adopt the server may have failed.
    if (inputs.enrolled?.needsWindow && !(await isPinned(inputs, stored))) {
      await requireWindow(process.env, [{ what: `adopting the server ${inputs.enrolled.label}`, mints: false }]);
    }
    return existingServer.derive(inputs, stored);
  },
};

const recordedHealthy: typeof healthy = {
  ...healthy,
  async derive(inputs, stored) {
    const derived = await healthy.derive(inputs, stored);
    const status = inputs.isSuspended ? "SUSPENDED" : "ACTIVE";
    await appendToLastRun(inputs.slug, { kind: "run", event: "finished", status });
    return derived;
  },
};

export const PLAIN_PULUMI_HANDLERS = { Charter: checkedSpec, Contact: checkedExistingServer, Healthy: recordedHealthy };
