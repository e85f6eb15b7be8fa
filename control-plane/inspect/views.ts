import { z } from "zod";
import { advice } from "../fleet/api-terms";

const price = z.object({ amount: z.number(), currency: z.string() });
const cost = z.object({ totals: z.array(price), complete: z.boolean() });
const login = { user: z.string(), password: z.string() };

export const credentials = z.object({
  app: z
    .object({ url: z.string(), ...login })
    .optional()
    .describe("Only the default app has an admin that hiveforge sets"),
  registry: z.object({ host: z.string(), ...login }).optional(),
});

export const sshConfig = z.object({
  config: z.string().describe("For ~/.ssh/config. Each server is the host LABEL.SLUG"),
  files: z.record(z.string(), z.string()).describe("Public keys, by the paths to save them at"),
});

export const previewRequest = z.strictObject({
  spec: z.record(z.string(), z.unknown()).optional().describe("As for PUT"),
  patch: z.record(z.string(), z.unknown()).optional().describe("As for PATCH"),
  allowReplace: z.array(z.string()).optional().describe("The servers that may lose their disks"),
});

const specChange = z.object({
  path: z.string(),
  before: z.string().nullable().describe("As JSON, with its secrets masked. Null if the key is new"),
  after: z.string().nullable().describe("Null if the key goes"),
});

const stepChange = z.object({
  step: z.string(),
  change: z.enum(["added", "changed", "removed", "same"]),
  files: z.array(z.string()),
  diff: z.string(),
});

export const preview = z.object({
  status: z
    .enum(["create", "update", "unchanged", "refused", "failed"])
    .describe("`refused` is what the edit would be. `failed` says only that the preview went wrong"),
  changes: z.array(specChange).describe("Of the spec. A dry-run service has no stack, so no resources or phases"),
  refusals: z.array(z.object({ path: z.string(), message: advice })),
  error: advice.nullable(),
  dangers: z.array(
    z.object({
      kind: z.enum(["replaced", "removed", "moved", "unmounted", "destroyed"]),
      server: z.string().optional(),
      message: advice,
    }),
  ),
  needsAllowReplace: z.array(z.string()).describe("The servers that the edit's `allowReplace` must name"),
  resources: z.array(
    z.object({
      action: z.enum(["create", "update", "replace", "delete"]),
      cloud: z.string(),
      kind: z.string(),
      label: z.string(),
      diff: z.string(),
    }),
  ),
  phases: z.array(
    z.object({
      server: z.string(),
      phase: z.string(),
      steps: z.array(stepChange),
      codeChanged: z.boolean().optional(),
    }),
  ),
  cost: z.object({ before: cost, after: cost, change: z.array(price), complete: z.boolean() }).nullable(),
  warnings: z.array(advice),
  etag: z.string().describe("Of the spec that it was compared with, for the edit's If-Match"),
});

export const logs = z.object({
  lines: z
    .array(z.object({ time: z.string(), server: z.string().optional(), service: z.string(), text: z.string() }))
    .describe("The newest, oldest first"),
  truncated: z.boolean().describe("Whether older lines were left out"),
  services: z.array(z.string()).describe("What `service` may name"),
  warnings: z.array(advice).describe("Such as a server that did not answer"),
});

export const releaseList = z.object({
  releases: z
    .array(
      z.object({
        number: z.int(),
        state: z.enum(["current", "kept", "gone"]).describe("A rollback can return to one that is `kept`"),
        at: z.string().optional(),
        actor: z.string().optional(),
        images: z.record(z.string(), z.string()).describe("By service"),
      }),
    )
    .describe("Newest first"),
});

export const rollbackRequest = z.strictObject({
  to: z.int().min(1).optional().describe("By default the release before, or after a failed run the current one"),
  oldSecrets: z.boolean().optional().describe("Also returns to that release's secrets, which may have leaked"),
});

export type CredentialsView = z.infer<typeof credentials>;
export type PreviewRequest = z.infer<typeof previewRequest>;
export type SpecChange = z.infer<typeof specChange>;
export type Preview = z.infer<typeof preview>;
export type Logs = z.infer<typeof logs>;
export type ReleaseList = z.infer<typeof releaseList>;
export type RollbackRequest = z.infer<typeof rollbackRequest>;
