import { unlessThrows } from "../../core/errors";
import { Vault } from "../../state/vault";
import type { Storage } from "../rollout/storage";
import type { Passphrases } from "./types";

/** The specs that the command's rollouts keep, with which they are resumed and reverted. */
export async function convertRollouts(storage: Storage, { present, former }: Passphrases): Promise<void> {
  for (const id of await storage.list("specs.")) {
    const [name, owner] = [`specs.${id}`, `the rollout ${id}`];
    const encrypted = `${await storage.read<string>(name)}`;
    // None opens those that are converted already, or a dry run's, which are under the audit key.
    for (const passphrase of former) {
      const edits = unlessThrows(() => new Vault(passphrase, id).decrypt<unknown>(encrypted, owner));
      if (edits) await storage.write(name, new Vault(present, id).encrypt(edits, owner));
    }
  }
}
