import type { Problem } from "../../core/errors";
import type { MonthlyCost, Price, PriceList } from "../cost";
import type { CommonOptions } from "../types";

export interface PreviewOptions extends CommonOptions {
  /** Where relative paths in the spec start from. @default the working folder */
  folder?: string;
  /** For a spec that is not trusted: the folder outside which it may name no file. No secret is read for it. */
  confineTo?: string;
  /** As for `provisionTenant`. A replacement is shown without it too, as refused. */
  allowReplace?: readonly string[];
  rename?: boolean;
  prices?: PriceList;
}

/** A change that destroys data, or takes it out of service. */
export interface Danger {
  kind: "replaced" | "removed" | "moved" | "unmounted" | "destroyed";
  /** The label of the server that has the data. */
  server?: string;
  message: string;
}

export interface ResourceChange {
  action: "create" | "update" | "replace" | "delete";
  cloud: string;
  kind: "instance" | "firewall" | "key" | "record";
  /** A server's label, or a record's type and name. */
  label: string;
  /** Of its inputs, for an update or a replacement, and for a new instance. Otherwise empty. */
  diff: string;
}

export interface StepChange {
  step: string;
  /** A step that is the `same` still looks at the server, and puts right what has drifted. */
  change: "added" | "changed" | "removed" | "same";
  /** The paths of the files that it writes. */
  files: string[];
  /** Of its command and then its files' text, in the unified format. Secrets are masked. */
  diff: string;
}

/** A phase that would run. */
export interface PhaseChange {
  server: string;
  phase: string;
  steps: StepChange[];
  /** Set if another release of hiveforge last ran it, with other shell code. */
  codeChanged?: boolean;
}

export interface CostChange {
  before: MonthlyCost;
  after: MonthlyCost;
  /** One sum for each currency in which something changes. */
  change: Price[];
  /** False if the price of a server that changes is not known. */
  complete: boolean;
}

export interface TenantPreview {
  slug: string;
  name: string;
  /** `refused` is what the run would refuse. `failed` says nothing of the run: the preview itself went wrong. */
  status: "create" | "update" | "unchanged" | "destroy" | "refused" | "failed";
  refusals: Problem[];
  error: string | null;
  dangers: Danger[];
  resources: ResourceChange[];
  phases: PhaseChange[];
  cost: CostChange | null;
  warnings: string[];
}

/** A file that cannot be read as a tenant has no slug and no name. */
export type FilePreview = Omit<TenantPreview, "slug" | "name"> & {
  file: string;
  slug: string | null;
  name: string | null;
};

export interface TenantFile {
  path: string;
  /** What to call it. @default its path */
  file?: string;
  /** The folder outside which neither it nor a file that it names may lie. */
  confineTo?: string;
}
