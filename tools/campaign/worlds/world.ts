import type { Environment } from "../../../core/home";
import type { Fault } from "../../../lab";
import type { RequestPattern } from "../requests";
import type { Tenant } from "../tenant";
import type { Moment, ServerFault } from "../types";

/** A fault that is in force. */
export interface Injected {
  /** Ends it, and says whether the run met it. */
  remove(): Promise<boolean>;
}

export type Within = Extract<Moment, { at: "within" }>;

/** Where a tenant is built: the clouds, and what stands behind their instances. */
export interface World {
  /** Tokens, endpoints and the engine. */
  env: Environment;
  sshPort: number;
  addFault(tenant: Tenant, fault: Fault): Promise<Injected>;
  /** Calls `trigger` as the request arrives. The request still takes effect. */
  atRequest(tenant: Tenant, request: RequestPattern, trigger: () => void, over: AbortSignal): Promise<void>;
  /** Resolves while the server is in the phase. Rejects once the run is `over`. */
  within(tenant: Tenant, moment: Within, over: AbortSignal): Promise<void>;
  injectOnServer(tenant: Tenant, fault: ServerFault): Promise<Injected>;
  /** Runs a script as root on the server's console. Absent where servers run nothing. */
  console?(tenant: Tenant, script: string): Promise<string>;
  /** The same on each of its servers, in whichever cloud. */
  consoles?(tenant: Tenant, script: string): Promise<string[]>;
  close(): Promise<void>;
}
