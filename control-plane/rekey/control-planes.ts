/** Finds the control planes of a backend, live and of dry runs, and converts their databases. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { actorOf } from "../../audit/author";
import type { Environment } from "../../core/home";
import { poll } from "../../core/retry";
import { Database } from "../../database/database";
import { migrate, versionOf } from "../../database/migrate";
import { databaseSettings } from "../../database/settings";
import type { ControlPlanes, Passphrases, RekeyContext } from "../../tenants/rekey/types";
import { databasePlace } from "../db/place";
import type { PlaneDatabase } from "../db/queries";
import { reachEmbedded } from "../db/reach-embedded";
import { MIGRATIONS } from "../db/schema";
import { HttpError } from "../http-error";
import { type Conversion, reencryptDatabase } from "./stored-vault";

type Place = ReturnType<typeof databasePlace>;
type Answer = { database: Conversion };

const WAIT_MINUTES = 15;

const planOf = ({ schema }: Place): Parameters<typeof migrate>[1] => ({
  schema,
  owner: "control-plane",
  migrations: MIGRATIONS,
});

function sharedDatabase(env: Environment, { schema }: Place): Database | undefined {
  const settings = databaseSettings(env);
  return settings && new Database({ ...settings, schema });
}

async function exists(env: Environment, place: Place): Promise<boolean> {
  const database = sharedDatabase(env, place);
  if (!database) return existsSync(join(place.folder, "database"));
  return (await versionOf(database.asItIs, planOf(place)).finally(() => database.close())) > 0;
}

async function convert(env: Environment, place: Place, passphrases: Passphrases): Promise<Answer> {
  const direct = async (db: PlaneDatabase): Promise<Answer> => {
    try {
      await migrate(db, planOf(place));
      return { database: await reencryptDatabase(db, passphrases) };
    } finally {
      await db.close();
    }
  };
  const database = sharedDatabase(env, place);
  if (database) return direct(database);
  const request = { method: "PUT", path: "/passphrase", body: { passphrase: passphrases.present } };
  return reachEmbedded(place, actorOf(env), direct, request).catch((error: unknown) => {
    if (!(error instanceof HttpError)) throw error;
    if (error.statusCode === 409) return { database: "busy" };
    throw new Error(`The service that has ${place.folder} did not take the new passphrase. Stop it. ${error.message}`);
  });
}

/** @param folder Of an embedded database that is not in its usual place. */
export function controlPlanesOf(
  { env, signal, warn }: Pick<RekeyContext, "env" | "warn"> & { signal?: AbortSignal },
  folder?: string,
): ControlPlanes {
  const usual = [databasePlace({}, env), databasePlace({ target: { mode: "dry-run" } }, env)];
  const isElsewhere = folder !== undefined && !databaseSettings(env) && usual.every((each) => each.folder !== folder);
  const places = isElsewhere ? [...usual, databasePlace({ folder }, env)] : usual;
  const found = async (): Promise<Place[]> => {
    const present = await Promise.all(places.map((place) => exists(env, place)));
    return places.filter((_, index) => present[index]);
  };
  return {
    exist: async () => (await found()).length > 0,
    async reencrypt(passphrases) {
      for (const place of await found()) {
        const name = `The control plane in ${databaseSettings(env) ? `the schema ${place.schema}` : place.folder}`;
        const attempt = async (): Promise<Conversion | false> => {
          const { database } = await convert(env, place, passphrases);
          return database !== "busy" && database;
        };
        const outcome = await poll(attempt, { delayMs: 500, timeoutMs: WAIT_MINUTES * 60_000, signal });
        if (!outcome) throw new Error(`${name} has had a job running for ${WAIT_MINUTES} minutes. Stop its workers.`);
        if (outcome === "foreign") warn(`${name} has another passphrase, and keeps it.`);
      }
    },
  };
}
