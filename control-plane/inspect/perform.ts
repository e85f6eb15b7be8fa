import { linkSignals } from "../../core/abort";
import { InputError, messageOf } from "../../core/errors";
import { credentialsOf } from "../../host/credentials";
import type { Keyring } from "../../host/keyring";
import { type SpecRequest, parseRequest, withoutDefaults } from "../../spec/defaults";
import { holderOf } from "../../spec/hostnames";
import { tenantAuditLog } from "../../tenants/audit/verify";
import { CREDENTIALS_READ, tenantCredentials } from "../../tenants/logins";
import { type LogLine, tenantLogs } from "../../tenants/logs";
import { previewSpec } from "../../tenants/preview/one-tenant";
import type { TenantPreview } from "../../tenants/preview/types";
import { type Release, listReleases, rollbackTarget } from "../../tenants/releases";
import { findServices } from "../../tenants/shared/services";
import { type SshConfig, tenantSshConfig } from "../../tenants/ssh-config";
import { TenantState } from "../../tenants/stack/state";
import { prices } from "../jobs/read-stacks";
import type { OperationContext } from "../operations/types";
import { newestLines } from "./newest-lines";
import type { CredentialsView, Logs, RollbackRequest } from "./views";

const LOGS_SECONDS = 60;
const MADE_UP = "a-dry-run-has-no-password";

async function credentials(_: null, { slug, spec, common, isDryRun }: OperationContext): Promise<CredentialsView> {
  if (!isDryRun) return tenantCredentials(slug, { ...common, mustRecord: true });
  await tenantAuditLog(slug, { env: common.env, dryRun: true }).append(CREDENTIALS_READ);
  return credentialsOf(spec, { secrets: { adminPassword: MADE_UP, registryPassword: MADE_UP } } as Keyring);
}

/** The spec is read as the edit's run would read it. */
function preview(
  { request, ...flags }: { request: SpecRequest; allowReplace: string[]; rename: boolean },
  { common }: OperationContext,
): Promise<TenantPreview> {
  const options = { env: common.env, keyOptional: true, accepted: true };
  const parsed = parseRequest(withoutDefaults(request, request.spec.servers), options);
  return previewSpec(parsed, { ...common, ...flags, prices });
}

async function logs(
  { service, server, since, limit }: { service?: string; server?: string; since?: string; limit: number },
  { slug, spec, common, isDryRun }: OperationContext,
): Promise<Logs> {
  const services = [...new Set(findServices(new TenantState(), spec, {}).map(({ name }) => name))];
  if (isDryRun) {
    findServices(new TenantState(), spec, { service, server });
    return { lines: [], truncated: false, services, warnings: ["A dry run has no servers, and so no logs."] };
  }
  const warnings: string[] = [];
  const overdue = AbortSignal.timeout(LOGS_SECONDS * 1000);
  const { signal, unlink } = linkSignals(common.signal, overdue);
  async function* asFarAsPossible(): AsyncIterable<LogLine> {
    // One line more than is wanted shows whether there are older ones.
    const range = { since: since === undefined ? undefined : new Date(since), tail: limit + 1 };
    let hasAny = false;
    try {
      for await (const line of tenantLogs(slug, { ...common, ...range, service, server, signal })) {
        hasAny = true;
        yield line;
      }
    } catch (error) {
      if (!hasAny || error instanceof InputError) throw error;
      warnings.push(messageOf(error));
    }
  }
  const newest = await newestLines(asFarAsPossible(), limit).finally(unlink);
  if (overdue.aborted) warnings.push(`Reading was given up after ${LOGS_SECONDS} s, so the newest lines are missing.`);
  return { ...newest, services, warnings };
}

async function releases(_: null, { slug, spec, common }: OperationContext): Promise<Release[]> {
  return holderOf(spec, "app") ? listReleases(slug, common) : [];
}

export const INSPECT_PERFORMERS = {
  credentials,
  "ssh-config": (
    request: { server?: string; identityFile?: string },
    { slug, common }: OperationContext,
  ): Promise<SshConfig> => tenantSshConfig(slug, { ...common, ...request, isForElsewhere: true }),
  preview,
  logs,
  releases,
  "rollback-target": (request: RollbackRequest, { slug, common }: OperationContext): Promise<number> =>
    rollbackTarget(slug, { ...common, ...request }),
};
