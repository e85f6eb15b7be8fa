import * as pulumi from "@pulumi/pulumi";
import type { AuditLog } from "../audit/log";
import { messageOf } from "../core/errors";
import type { KeyPair } from "../core/key-pair";
import type { ManagedRun } from "../core/managed-run";
import { underMocks } from "../engine/sdk-internals";
import type { Keyring } from "../host/keyring";
import type { Defaulted } from "../spec/defaults";
import type { TenantPlacement } from "../spec/placement";
import type { SpareOrigin, StoredSpare } from "../spec/spare";
import type { TenantSpec } from "../spec/types";

/** What every part of a tenant is declared with. */
export interface TenantContext {
  /** The prefix of resource names. */
  name: string;
  /** Only where the library drives this run. */
  run: ManagedRun | undefined;
  /** Only in the run that builds a spare, which is no tenant yet. */
  spare: StoredSpare | undefined;
  /** The spare that the tenant took, if it did. Only in a real update. */
  fromSpare: Promise<SpareOrigin | undefined>;
  /** The spec as far as it decides which resources there are. Values that are still Outputs have placeholders. */
  publicSpec: TenantSpec;
  /** Each `ssh.host` that is an Output, by its placeholder. */
  lateHosts: ReadonlyMap<string, pulumi.Output<string>>;
  /** The true spec and the tenant's secrets. */
  secretSpec: pulumi.Output<{ spec: TenantSpec; keyring: Keyring }>;
  /** The SSH keys that servers may still accept in the place of the keyring's. */
  retiredKeys: pulumi.Output<KeyPair[]>;
  /** Unlike `publicSpec`, it has the defaults that each server was created with. */
  placement: pulumi.Output<TenantPlacement>;
  defaulted: Defaulted;
  id: pulumi.Output<string>;
  /** The id of the installation, or "" for a stack in a backend that has none. */
  installation: pulumi.Output<string>;
  revision: pulumi.Output<number>;
  /** Always false in a preview, since it decides what a phase does but never whether it runs. */
  isSuspended: pulumi.Output<boolean>;
  allowReplace: readonly string[];
  /** Holds a resource back until the spec and the audit log have been accepted. */
  options: pulumi.CustomResourceOptions & { parent: pulumi.Resource };
  /** Only in a real update. */
  log(): AuditLog;
}

/** Whether the program may touch servers and the audit log: not in a preview, and not under Pulumi's mocks. */
export function isRealUpdate(): boolean {
  return !pulumi.runtime.isDryRun() && !underMocks();
}

/** Fails the program with the error's message alone. */
export function refuse(error: unknown): never {
  throw new pulumi.RunError(messageOf(error));
}
