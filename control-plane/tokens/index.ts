/** A control plane's tokens, for whoever has its database. It takes no token, so it is the way back in when all are lost. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { actorOf } from "../../audit/author";
import { InputError } from "../../core/errors";
import { Database } from "../../database/database";
import { versionOf } from "../../database/migrate";
import { databaseSettings, describeDatabase } from "../../database/settings";
import { databasePlace } from "../db/place";
import type { PlaneDatabase } from "../db/queries";
import { type LocalRequest, reachEmbedded } from "../db/reach-embedded";
import { MIGRATIONS } from "../db/schema";
import { HttpError } from "../http-error";
import { libraryEnvironment } from "../plane";
import type { PlaneOptions } from "../settings";
import { addToken, markRevoked, storedTokens } from "./store";
import { type NewToken, type TokenList, type TokenRequest, type TokenView, tokenRequest } from "./views";

export type { NewToken, TokenRequest, TokenView };

/** As for the service whose tokens they are. */
export type TokenOptions = Pick<PlaneOptions, "env" | "target" | "folder">;

/** One request in its two forms. */
interface Work<T> {
  direct(db: PlaneDatabase, actor: string): Promise<T>;
  http: LocalRequest;
}

function notStarted(place: string): InputError {
  const fix =
    "Give the settings that `hiveforge serve` has, its --lab or --dry-run too. If it has never run, start it once.";
  return InputError.at(place, `holds no control plane of this release. ${fix}`);
}

async function doWork<T>(options: TokenOptions, work: Work<T>): Promise<T> {
  const env = libraryEnvironment(options.env ?? process.env);
  const { schema, folder } = databasePlace(options, env);
  const settings = databaseSettings(env);
  const use = async (db: PlaneDatabase, place: string): Promise<T> => {
    try {
      // Migrating is left to the service, since one of an earlier release may be running.
      const version = await versionOf(db, { schema, owner: "control-plane", migrations: MIGRATIONS });
      if (version < MIGRATIONS.length) throw notStarted(place);
      return await work.direct(db, actorOf(env));
    } finally {
      await db.close();
    }
  };
  if (settings) return use(new Database({ ...settings, schema }), describeDatabase({ ...settings, schema }));
  if (!existsSync(join(folder, "database"))) throw notStarted(folder);
  return reachEmbedded({ folder, schema }, actorOf(env), (db) => use(db, folder), work.http);
}

function withTokens<T>(options: TokenOptions, work: Work<T>): Promise<T> {
  return doWork(options, work).catch((error: unknown) => {
    const isRefusal = error instanceof HttpError && (error.statusCode === 404 || error.statusCode === 409);
    throw isRefusal ? InputError.at("name", error.message) : error;
  });
}

/** Makes a token, which is read-only unless `access` is `full`. Only its hash is kept. */
export async function createToken(request: TokenRequest, options: TokenOptions = {}): Promise<NewToken> {
  const { data, error } = tokenRequest.safeParse(request);
  if (error) throw new InputError(error.issues.map(({ path, message }) => ({ path: path.join("."), message })));
  return withTokens(options, {
    direct: (db, actor) => addToken(db, data.name, data.access, actor),
    http: { method: "POST", path: "/tokens", body: data },
  });
}

/** The live ones by name, and then the revoked. */
export async function listTokens(options: TokenOptions = {}): Promise<TokenView[]> {
  const direct = async (db: PlaneDatabase): Promise<TokenList> => ({ tokens: await storedTokens(db) });
  return (await withTokens(options, { direct, http: { method: "GET", path: "/tokens" } })).tokens;
}

/** It holds at once, in every service on the database. */
export async function revokeToken(name: string, options: TokenOptions = {}): Promise<TokenView> {
  if (!tokenRequest.shape.name.safeParse(name).success) throw InputError.at("name", "is not that of a token.");
  return withTokens(options, {
    direct: (db) => markRevoked(db, name, true),
    http: { method: "DELETE", path: `/tokens/${encodeURIComponent(name)}` },
  });
}
