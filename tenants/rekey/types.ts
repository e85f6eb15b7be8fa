import type { Environment } from "../../core/home";
import type { Database } from "../../database/database";
import type { BackendObjects } from "../../engine/storage/objects";

/** What is said at the start of each step, in their order. */
export const REKEY_STEPS = {
  keys: "Opening the stacks with the old passphrase.",
  pause: "Holding back new runs.",
  begin: "Making the new passphrase the backend's.",
  passphrase: "Storing the new passphrase.",
  "control-plane": "Encrypting what control planes and rollouts have stored.",
  stacks: "Encrypting the stacks.",
  audit: "Runs may start again. Recording the change in the audit logs.",
  history: "Encrypting the stacks' history and backups.",
} as const;

export type RekeyStep = keyof typeof REKEY_STEPS;

export interface RekeyRequest {
  /** The new passphrase. @default a generated one, if the old one is in hiveforge's own file */
  passphrase?: string;
  /** Makes no new passphrase, and only converts what is still under a former one. */
  finish?: boolean;
  /** Plain Pulumi's `Pulumi.STACK.yaml` files, or folders of them, to convert too. */
  config?: readonly string[];
  /** A folder whose `Pulumi.STACK.yaml` files are converted if they have the salt of a stack in this backend. */
  project?: string;
}

export interface RekeyResult {
  /** When the passphrase was changed, in ISO 8601. That is before this call, if it only finished the change. */
  changedAt: string;
  /** The file that holds the new passphrase, if hiveforge keeps it. */
  passphraseFile: string | null;
  /** How many stacks this call converted. */
  stacks: number;
  /** The same for the backend's earlier copies of them. */
  copies: number;
  configFiles: string[];
  /** The stacks that have secrets under some other passphrase, and were left as they are. */
  skipped: string[];
  warnings: string[];
}

export interface Passphrases {
  present: string;
  /** The newest first. */
  former: string[];
}

/** The control planes that use the backend's passphrase. */
export interface ControlPlanes {
  exist(): Promise<boolean>;
  reencrypt(passphrases: Passphrases): Promise<void>;
}

export interface RekeyContext {
  env: Environment;
  database?: Database;
  objects: BackendObjects;
  signal: AbortSignal;
  note(message: string): void;
  warn(message: string): void;
}
