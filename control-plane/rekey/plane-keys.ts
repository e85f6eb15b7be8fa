import { InputError, unlessThrows } from "../../core/errors";
import type { Environment } from "../../core/home";
import { poll } from "../../core/retry";
import { DatabaseError, type Sql } from "../../database/sql";
import { hasPassphrase, passphrasePath, readPassphrase } from "../../engine/settings";
import { objectsOf } from "../../engine/storage/objects";
import { formerPassphrases, readChange } from "../../engine/storage/passphrase-change";
import { Vault } from "../../state/vault";
import type { PlaneDatabase } from "../db/queries";
import {
  type Conversion,
  type Installation,
  installationOf,
  newSalt,
  reencryptDatabase,
  vaultOf,
} from "./stored-vault";

export class OldPassphraseError extends DatabaseError {
  constructor() {
    super(
      "The passphrase has been changed, and this process has only a former one, so it takes no requests and no jobs. " +
        "Put the new one into its passphrase's file, or restart it with the new PULUMI_CONFIG_PASSPHRASE.",
    );
  }
}

/** Undefined unless a rekey has made this passphrase the backend's. */
async function catchUp(db: PlaneDatabase, env: Environment, present: string): Promise<Conversion | undefined> {
  const former = await formerPassphrases(await readChange(objectsOf(env)), present);
  return former && reencryptDatabase(db, { present, former });
}

/**
 * A process's vault and passphrase, which follow a rekey. The vault uses the stacks' passphrase: whoever has that can
 * already read every tenant's secrets.
 */
export class PlaneKeys {
  /** The process's own, or that with a passphrase which it has been told since. */
  env: Environment;
  #offered?: string;
  /** What has been tried in vain, since each try holds the process up. */
  #refused = "";
  readonly #ownEnv: Environment;

  private constructor(
    private readonly db: PlaneDatabase,
    public vault: Vault,
    env: Environment,
    private readonly log: (line: string) => void,
  ) {
    this.env = this.#ownEnv = env;
  }

  static async open(db: PlaneDatabase, env: Environment, log: (line: string) => void): Promise<PlaneKeys> {
    const source = env.PULUMI_CONFIG_PASSPHRASE ? "PULUMI_CONFIG_PASSPHRASE" : passphrasePath(env);
    if (!hasPassphrase(env)) {
      throw InputError.at(
        "PULUMI_CONFIG_PASSPHRASE",
        `is not set, and there is no ${source}. Give the stacks' passphrase.`,
      );
    }
    const passphrase = readPassphrase(env);
    if (!(await installationOf(db))) {
      const salt = newSalt();
      const values = [salt, new Vault(passphrase, salt).keyCheck];
      await db.query("INSERT INTO plane_installation (salt, key_check) VALUES ($1, $2) ON CONFLICT DO NOTHING", values);
    }
    const open = async (): Promise<Vault | undefined> =>
      vaultOf((await installationOf(db)) as Installation, passphrase);
    // A rekey may have been interrupted, or this database may have been restored from before it.
    const isCaughtUp = async (): Promise<boolean> => (await catchUp(db, env, passphrase)) !== "busy";
    const vault = (await open()) ?? (await poll(isCaughtUp, { delayMs: 500 }).then(open));
    if (vault) return new PlaneKeys(db, vault, env, log);
    throw InputError.at(
      source,
      "is not the passphrase that this database's secrets are encrypted with. " +
        "Set PULUMI_CONFIG_PASSPHRASE to the one that the last `hiveforge serve` had.",
    );
  }

  /** The database, with every transaction under the vault that is current. */
  get guarded(): PlaneDatabase {
    const { db } = this;
    return {
      query: (text, values) => db.query(text, values),
      transaction: (work) => db.transaction((tx) => this.refresh(tx).then(() => work(tx))),
      close: () => db.close(),
    };
  }

  /** Names a passphrase to try once the database has a new one. */
  offer(passphrase: string): void {
    this.#offered = passphrase;
  }

  /** Takes the backend's present passphrase, and converts the database if need be. Undefined for any other passphrase. */
  async adopt(passphrase: string): Promise<Conversion | undefined> {
    const outcome = await catchUp(this.db, this.#ownEnv, passphrase);
    if (outcome !== "done") return outcome;
    this.offer(passphrase);
    await this.refresh(this.db);
    return outcome;
  }

  /** @throws OldPassphraseError if the database has a passphrase that this process cannot find. */
  async refresh(sql: Sql): Promise<void> {
    const stored = (await installationOf(sql)) as Installation;
    if (stored.key_check === this.vault.keyCheck) return;
    const own = unlessThrows(() => readPassphrase(this.#ownEnv));
    const attempt = this.vault.digest([stored.salt, own ?? null, this.#offered ?? null]);
    for (const passphrase of attempt === this.#refused ? [] : [own, this.#offered]) {
      const vault = passphrase && vaultOf(stored, passphrase);
      if (!vault) continue;
      this.vault = vault;
      this.env = passphrase === own ? this.#ownEnv : { ...this.#ownEnv, PULUMI_CONFIG_PASSPHRASE: passphrase };
      const caveat = passphrase === own ? "" : " Its settings still have a former one: change them before it restarts.";
      return this.log(`This process now uses the new passphrase.${caveat}`);
    }
    this.#refused = attempt;
    throw new OldPassphraseError();
  }
}
