import type { CommonOptions, TenantResult } from "../types";

export interface RepositoryOptions extends CommonOptions {
  /**
   * A folder or an `s3:` URL.
   * @default `$HIVEFORGE_BACKUP_REPOSITORY`, else `$RESTIC_REPOSITORY`, else `backups` under `$HIVEFORGE_HOME`
   */
  repository?: string;
}

export interface BackupOptions extends RepositoryOptions {
  /** Makes a backup even though a server, or data that a server should have, cannot be found. */
  partial?: boolean;
  /** Deletes none of the tenant's old backups. */
  keepAll?: boolean;
  /** Marks it as the last copy of data that is about to go. Thinning leaves such a backup alone for 90 days. */
  before?: Occasion;
}

export type Occasion = "teardown" | "restore";

export interface VerifyOptions extends RepositoryOptions {
  /** A backup's id. @default the newest */
  snapshot?: string;
}

export interface RestoreOptions extends RepositoryOptions {
  /** A backup's id. @default the newest that was not made before a restore */
  snapshot?: string;
  /** The slug of the tenant whose backup is wanted, if that is another one or was on another base domain. */
  from?: string;
  /** Restores the registry's data and nothing else, so that an app whose image lies there can be brought up. */
  registryOnly?: boolean;
  /** Backs up the data that is about to be replaced, and restores nothing if that fails. */
  backupFirst?: boolean;
  /** Letters, digits and hyphens that are the same in each try at one restore. A later try finds the earlier's backups by it. */
  requestId?: string;
}

export interface BackupSummary {
  /** The id of the restic snapshot that holds the manifest. */
  id: string;
  slug: string;
  /** `SLUG.BASE` at the time. */
  domain: string;
  /** When it began, in ISO 8601. */
  time: string;
  /** Before restic compresses and deduplicates it. */
  bytes: number;
  /** Tells a tenant from one that was built again under its slug. The first release did not write it. */
  tenantId?: string;
  before?: Occasion;
}

export interface ListedBackup extends BackupSummary {
  /** The labels of the servers that it has data of. */
  servers: string[];
  /** Whether it lacks data that the tenant should have had. */
  partial: boolean;
}

export interface CopiedPart {
  server: string;
  /** Such as `volume forge-app_data` or `VPN key`. */
  name: string;
  bytes: number;
}

export interface OmittedPart {
  server: string;
  name: string;
  reason: string;
}

export interface BackupResult extends BackupSummary {
  repository: string;
  parts: CopiedPart[];
  leftOut: OmittedPart[];
  /** For how long the app and the registry of each server were frozen. */
  holds: { server: string; service: string; milliseconds: number }[];
  /** The old backups that were deleted. */
  dropped: BackupSummary[];
  warnings: string[];
}

export interface VerifyResult {
  backup: BackupSummary;
  repository: string;
  ok: boolean;
  /** The archives that were read back, and have their digests. */
  parts: CopiedPart[];
  /** The others, or else the manifest. */
  damaged: OmittedPart[];
}

/** What became of one tenant in a call for all of them. */
export type TenantOutcome<Result> =
  { slug: string; result: Result; error: null } | { slug: string; result: null; error: { message: string } };

export interface AllResult<Result> {
  ok: boolean;
  tenants: TenantOutcome<Result>[];
  warnings: string[];
}

export interface RestoreResult {
  backup: BackupSummary;
  /** With `backupFirst`, the backups of what was replaced: one for each try, the oldest first. */
  backupsBefore: BackupSummary[];
  repository: string;
  /** `from` is the server's label in the backup. */
  parts: (CopiedPart & { from: string })[];
  /** The names of the VPN peers that the backup brought back. */
  peers: string[];
  /** The backup's secrets that the tenant did not get, such as `admin-password`: revoked since, or set in the spec. */
  withheld: string[];
  /** What the tenant has no place for, peers that were removed since, and what the backup itself had left out. */
  leftOut: OmittedPart[];
  /** The data that was replaced, where it still lies on a server. It is deleted once the probes pass. */
  oldData: { server: string; path: string }[];
  /** The tenant afterwards, with its probes. */
  tenant: TenantResult;
  warnings: string[];
}
