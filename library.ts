// What `import ... from "hiveforge"` gives. index.ts is the Pulumi program, and runs when it is loaded.

export { AuditError, AuditLog } from "./audit/log";
export type { AuditFields, AuditLogOptions, AuditRecord, Verdict } from "./audit/log";
export { tenantCredentials } from "./tenants/logins";
export { type SshConfig, type SshConfigOptions, tenantSshConfig } from "./tenants/ssh-config";
export { bakeImages, deleteImage, listImages } from "./tenants/bake";
export type * from "./tenants/bake/types";
export { type CostOptions, type MonthlyCost, type Price, PriceList, monthlyCost } from "./tenants/cost";
export { type DestroyOptions, destroyTenant } from "./tenants/destroy";
export { FakeExecutor, type FakeExecutorOptions } from "./tenants/dry-run/fake-executor";
export { type Proof, type ProofStatement, auditPublicKey } from "./audit/proof";
export type { AuditSummary } from "./audit/summary";
export { tenantAuditLog } from "./tenants/audit/verify";
export * from "./tenants/backup";
export type * from "./tenants/backup/types";
export { type InventoryOptions, ansibleInventory } from "./tenants/ansible/inventory";
export { type AnsibleInventory, inventoryYaml } from "./tenants/ansible/format";
export { type CheckResult, checkTenant } from "./tenants/check";
export * from "./tenants/check/all";
export type { Finding } from "./tenants/check/findings";
export { type LogLine, type LogsOptions, tenantLogs } from "./tenants/logs";
export { type ExecOptions, type ExecResult, execInTenant } from "./tenants/exec";
export { type RebootOptions, type RebootResult, rebootTenant } from "./tenants/reboot";
export {
  type Release,
  type RollbackOptions,
  type RollbackResult,
  listReleases,
  rollBackTenant,
} from "./tenants/releases";
export * from "./tenants/rollout";
export { abandonMove, finishMove, moveTenant, planMove } from "./tenants/move";
export type * from "./tenants/move/types";
export { resumeTenant, suspendTenant } from "./tenants/suspend";
export { type RotatableSecret, type RotationResult, rotateSecret } from "./tenants/rotate";
export { type AddPeerOptions, addVpnPeer, listVpnPeers, removeVpnPeer } from "./tenants/vpn";
export { type PreviewFilesOptions, previewFiles } from "./tenants/preview/many-files";
export { previewMarkdown } from "./tenants/preview/markdown";
export { previewTenant } from "./tenants/preview/one-tenant";
export type * from "./tenants/preview/types";
export { type ProvisionOptions, provisionTenant } from "./tenants/provision";
export { type ProveOptions, proveAuditLog } from "./tenants/audit/prove";
export { type RekeyAuditOptions, type RekeyAuditResult, rekeyAudit } from "./tenants/audit/rekey";
export { type RestartLogOptions, type RestartLogResult, restartAuditLog } from "./tenants/audit/restart";
export { BusyError, LockLostError, type RunHolder } from "./state/tenant-lock";
export { listTenants, tenantStatus } from "./tenants/status";
export { prepareStorage } from "./tenants/shared/database-keys";
export { drainSpares, fillSpares, listSpares } from "./tenants/spares";
export type * from "./tenants/spares/types";
export { sweepClouds } from "./tenants/sweep";
export type * from "./tenants/sweep/types";
export type * from "./tenants/types";
export type { ExtendingTenantArgs, TenantArgs } from "./components/tenant-args";
export type { ServerOutputs } from "./components/server-outputs";
export { Tenant, type TenantOutputs } from "./components/tenant";
export { DatabaseError } from "./database/sql";
export { renderCloudInit } from "./host/cloud-init";
export type { StepResult } from "./host/report";
export { ApiError, RateLimitError } from "./clouds/http";
export { AbortError, type ErrorCode, HiveforgeError, InputError, type Problem } from "./core/errors";
export { readSpecFile } from "./spec/file";
export { type TenantInput, parseSpec } from "./spec/parse";
export type { SecretReference } from "./spec/key";
export { slugify } from "./spec/slug";
export type { TenantSpec } from "./spec/types";
export { type RekeyOptions, type RekeyResult, rekey } from "./control-plane/rekey";
