/** A rekey runs in the service itself, since it needs neither Pulumi's SDK nor its engine. */
import { randomUUID } from "node:crypto";
import { z } from "zod";
import { untilAborted } from "../../core/abort";
import { InputError, messageOf } from "../../core/errors";
import { Database } from "../../database/database";
import { objectsOf } from "../../engine/storage/objects";
import { readChange } from "../../engine/storage/passphrase-change";
import { BusyError } from "../../state/tenant-lock";
import { rekeyBackend } from "../../tenants/rekey";
import { REKEY_LOCK, backendLocks } from "../../tenants/shared/rekey-guard";
import { HttpError } from "../http-error";
import { type App, plainText } from "../http/schemas";
import type { Plane } from "../plane";
import { controlPlanesOf } from "./control-planes";
import { OldPassphraseError } from "./plane-keys";

/** Under the time that proxies commonly allow a request. */
const ANSWER_MS = 25_000;
/** What a service that lacks the new passphrase still answers. */
const NEEDS_NO_VAULT = /^\/(tokens|rekey|passphrase)/;
const FIELDS: Record<string, string> = { "--new-passphrase-file": "passphrase", "--finish": "finish" };

const status = z.object({
  state: z.enum(["never", "running", "unfinished", "done"]),
  changedAt: z.string().nullable(),
  actor: z.string().nullable(),
  error: z.string().nullable().describe("Why the last rekey of this service's stopped."),
  warnings: z.array(z.string()).describe("Of the last rekey of this service's."),
});
type Status = z.infer<typeof status>;

function asAnswer(error: unknown): unknown {
  if (error instanceof BusyError) return new HttpError(409, error.message);
  if (!(error instanceof InputError)) return error;
  return new InputError(error.problems.map(({ path, message }) => ({ path: FIELDS[path] ?? path, message })));
}

export function rekeyRoutes(app: App, plane: Plane): void {
  const { keys, log } = plane;
  const stopping = new AbortController();
  let running: Promise<void> | undefined;
  let last: Pick<Status, "error" | "warnings"> = { error: null, warnings: [] };

  app.addHook("preClose", async () => {
    stopping.abort(new Error("The service is stopping."));
    await running?.catch(() => undefined);
  });
  // Only a shared database can be converted by another process.
  app.addHook("preHandler", async ({ routeOptions: { url = "" } }) => {
    if (!plane.isShared || NEEDS_NO_VAULT.test(url)) return;
    await keys.refresh(plane.db).catch((error: unknown) => {
      throw error instanceof OldPassphraseError ? new HttpError(503, error.message) : error;
    });
  });

  const currentStatus = async (): Promise<Status> => {
    const database = Database.of(plane.env);
    const isRunning = running !== undefined || (await backendLocks(plane.env, database)?.holder(REKEY_LOCK));
    const change = await readChange(objectsOf(plane.env, database));
    const stored = change ? (change.state === "done" ? "done" : "unfinished") : "never";
    const state = isRunning ? "running" : stored;
    return { state, changedAt: change?.at ?? null, actor: change?.actor ?? null, ...last };
  };

  const start = async (request: { passphrase?: string; finish?: boolean }, actor: string): Promise<void> => {
    const outcome: typeof last = (last = { error: null, warnings: [] });
    const warn = (message: string): void => void (outcome.warnings.push(message), log(message));
    const run = { env: { ...plane.env, HIVEFORGE_ACTOR: actor }, signal: stopping.signal, note: log, warn };
    if (request.passphrase) keys.offer(request.passphrase.trim());
    log(`${actor} has asked for a rekey.`);
    try {
      await rekeyBackend(request, { ...run, id: randomUUID(), controlPlanes: controlPlanesOf(run, plane.folder) });
      log("The rekey is done.");
    } catch (error) {
      log(`The rekey has stopped. ${(outcome.error = messageOf(asAnswer(error)))}`);
      throw asAnswer(error);
    }
  };

  const show = { summary: "The last change of the stacks' passphrase", response: { 200: status } };
  app.get("/rekey", { schema: show }, currentStatus);

  const change = {
    summary: "Change the stacks' passphrase, or finish that change",
    body: z.strictObject({
      passphrase: plainText.optional().describe("Generated if it is absent and the service keeps the old one's file."),
      finish: z.boolean().optional().describe("Makes no new passphrase."),
    }),
    response: { 200: status, 202: status },
  };
  app.post("/rekey", { schema: change }, async ({ body, actor }, reply) => {
    if (plane.target.mode === "dry-run") {
      throw new HttpError(409, "A dry run changes nothing, and the passphrase is that of live tenants too.");
    }
    if (running) throw new HttpError(409, "The passphrase is being changed. GET /rekey says when that is done.");
    const patience = AbortSignal.timeout(ANSWER_MS);
    running = start(body, actor).finally(() => (running = undefined));
    await untilAborted(running, patience).catch((error: unknown) => {
      if (!patience.aborted) throw error;
    });
    const now = await currentStatus();
    return reply.code(now.state === "running" ? 202 : 200).send(now);
  });

  const tell = {
    summary: "Tell this service the passphrase that a rekey has set",
    body: z.strictObject({ passphrase: plainText }),
    response: { 200: z.object({ database: z.enum(["done", "foreign"]) }) },
  };
  app.put("/passphrase", { schema: tell }, async ({ body }) => {
    const database = await keys.adopt(body.passphrase.trim());
    if (database === "busy") throw new HttpError(409, "A job is running. Send this again when it has ended.");
    if (database) return { database };
    throw InputError.at("passphrase", "is not the one that the last rekey gave this service's backend.");
  });
}
