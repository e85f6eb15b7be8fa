import { Readable } from "node:stream";
import { z } from "zod";
import { AuditError } from "../../audit/errors";
import { PROOF_FILES, auditPublicKey } from "../../audit/proof";
import { withScratchFolder } from "../../core/files";
import { BusyError } from "../../state/tenant-lock";
import { proveAuditLog } from "../../tenants/audit/prove";
import { requireTenant } from "../fleet/rows";
import { HttpError } from "../http-error";
import type { App } from "../http/schemas";
import { params } from "../http/tenants";
import type { Plane } from "../plane";
import { tarOf } from "./tar";

/** Within the time that a client waits for an answer. */
const WAIT_SECONDS = 20;

const rekeyed = z.object({
  keyId: z.string(),
  oldKeyId: z.string(),
  logs: z.int().describe("How many logs are under the new key"),
  keyFile: z.string().optional().describe("Where the new key is. Absent if the key is in HIVEFORGE_AUDIT_KEY"),
  warnings: z.array(z.string()),
});

/** For `catch`. */
function asConflict(error: unknown): never {
  throw error instanceof AuditError || error instanceof BusyError ? new HttpError(409, error.message) : error;
}

export function auditRoutes(app: App, { db, env, target }: Plane): void {
  const proof = { summary: "A signed proof of its audit log, for an auditor", params, streams: "application/x-tar" };
  app.post("/tenants/:slug/audit/proof", { schema: proof }, async ({ params: { slug }, actor }, reply) => {
    await requireTenant(db, slug);
    await withScratchFolder(async (to) => {
      const options = { to, env: { ...env, HIVEFORGE_ACTOR: actor }, dryRun: target.mode === "dry-run" };
      await proveAuditLog(slug, options).catch(asConflict);
      // A reply resolves once it has been sent.
      await reply.type(proof.streams).send(Readable.from(tarOf(to, PROOF_FILES), { objectMode: false }));
    });
    return reply;
  });

  const pem = { summary: "The public key that checks proofs", streams: "application/x-pem-file" };
  app.get("/audit/public.pem", { schema: pem }, async (_request, reply) =>
    reply.type(pem.streams).send(auditPublicKey({ env })),
  );

  const rekey = { summary: "Change the audit key for every log", response: { 200: rekeyed } };
  app.post("/audit/rekey", { schema: rekey }, async ({ actor }) => {
    const { rekeyAudit } = await import("../../tenants/audit/rekey.js");
    return rekeyAudit({ env: { ...env, HIVEFORGE_ACTOR: actor }, waitSeconds: WAIT_SECONDS }).catch(asConflict);
  });
}
