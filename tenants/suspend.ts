import type { CommonOptions, TenantResult } from "./types";

export declare function suspendTenant(slug: string, options?: CommonOptions): Promise<TenantResult>;
export declare function resumeTenant(slug: string, options?: CommonOptions): Promise<TenantResult>;
