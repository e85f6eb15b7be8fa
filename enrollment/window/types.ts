import type { CatalogueEntry } from "../boot/catalogue";
import type { CloudToken, MintRequest } from "../gateway/contract";
import type { Policy } from "../organisation/record";
import type { NodeRecord } from "../state";

export interface WindowStatus {
  /** Names the window in the audit log. */
  id: string;
  organisation: string;
  organisationId: string;
  /** Who opened it. */
  admin: string;
  pid: number;
  openedAt: string;
  /** When it closes at the latest. */
  closesAt: string;
  serve: Policy["serve"];
  /** Whether cloud tokens can be minted. Once the token has been pulled or given up on, it stays false. */
  tokenPresent: boolean;
  /** `HOST:PORT`, at which nodes reach the gateway. */
  address: string;
  /** Whether `address` was given with `--advertise`. If not, it is where the gateway listens. */
  advertised: boolean;
  listening: string;
  /** `sha256//BASE64` of the gateway's TLS key. */
  fingerprint: string;
  /** Whether nodes can confirm. */
  tunnel: boolean;
  /** The Serf member that the announcement names. */
  announcedAs: string | null;
  /** The folder, on a tmpfs, that holds what was decrypted. */
  scratch: string;
  images: CatalogueEntry[];
  warnings: string[];
}

export type TokenRequest = Omit<MintRequest, "admin">;

/** What other processes of this user may ask of a window. */
export interface WindowControls {
  status(): Promise<WindowStatus>;
  mint(request: TokenRequest): Promise<CloudToken>;
  sign(digest: string): Promise<CatalogueEntry>;
  revoke(node: string): Promise<NodeRecord>;
  /** Begins to close. */
  close(): Promise<void>;
}

export interface WindowHooks {
  /** Closes the window, or stops it from opening. */
  signal: AbortSignal;
  /** Called with warnings that come after the opening. The window's status lists it too. */
  warn?(message: string): void;
}

export const CLOSE_REASONS = {
  command: "it was told to",
  expiry: "its time was up",
  signal: "it was sent a signal",
  "token-removed": "the token was pulled",
  "token-unresponsive": "the token stopped answering",
  "admin-removed": "its admin was removed",
  "ca-replaced": "the organisation has a new CA",
  "policy-changed": "the organisation's policy changed",
  failure: "something failed",
} as const;

export interface Closing {
  reason: keyof typeof CLOSE_REASONS;
  /** What failed. */
  detail?: string;
}
