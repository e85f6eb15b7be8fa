/* The commands that need no PIN. */
import type { Command } from "commander";
import { existsSync } from "node:fs";
import { InputError } from "../../core/errors";
import { continues } from "../../enrollment/organisation/chain";
import { loadOrganisation, readOrganisation, saveOrganisation } from "../../enrollment/organisation/file";
import { storesOf, syncOrganisation } from "../../enrollment/organisation/sync";
import { organisationFile } from "../../enrollment/paths";
import { gather, leftovers, tooFew } from "../../enrollment/shards/release";
import { tokenAddress } from "../../enrollment/token/address";
import { fingerprintOf } from "../../enrollment/token/certificates";
import { findToken } from "../../enrollment/token/pkcs11";
import { EXIT, type Invocation } from "../invocation";
import { jsonOption } from "../options";
import { green, red, table } from "../output/text";
import { type TokenFlags, withTokenAddress } from "../pkcs11";
import { nodeRows, nodesToReview, organisationRows, summaryOf } from "./report";

export function defineCertificate(command: Command, invocation: Invocation): void {
  command
    .description("Print the token's certificate, and that of its encryption key if it has another.")
    .addOption(jsonOption());
  withTokenAddress(command).action(async (flags: TokenFlags) => {
    const { certificate, encryptionCertificate } = await findToken(invocation.env, tokenAddress(invocation.env, flags));
    const fingerprint = fingerprintOf(certificate);
    if (invocation.json) return invocation.out.json({ certificate, encryptionCertificate, fingerprint });
    invocation.out.document([...new Set([certificate, encryptionCertificate])].join(""));
    invocation.err.line(`Fingerprint ${fingerprint}`);
  });
}

export function defineJoin(command: Command, invocation: Invocation): void {
  command
    .description("Keep an organisation's record on this machine. Compare the id that it prints with an admin's.")
    .argument("<file>", "a copy of organisation.json")
    .option("--replace", "take it even though the record that is here contradicts it, or is damaged")
    .addOption(jsonOption())
    .action((file: string, { replace }: { replace?: boolean }) => {
      const { env } = invocation;
      const given = readOrganisation(file);
      const here = existsSync(organisationFile(env)) && !replace ? loadOrganisation(env) : given;
      if (here.id !== given.id) {
        throw InputError.at(
          file,
          `is not the ${here.name} that this machine has. For another organisation, set $HIVEFORGE_HOME.`,
        );
      }
      const kept = continues(here, given) ? here : given;
      if (!continues(kept, here)) {
        throw InputError.at(file, "contradicts this machine's record. If the file is the right one, add --replace.");
      }
      saveOrganisation(env, kept);
      invocation.report(summaryOf(kept), [
        [green("✓ "), `This machine has ${kept.name}.`],
        ...table(organisationRows(kept)),
      ]);
    });
}

export function defineStatus(command: Command, invocation: Invocation): void {
  command
    .description("Show the organisation, and check every shard. It needs no token, and exits 1 if a store has a fault.")
    .addOption(jsonOption())
    .action(async () => {
      const { organisation, faults: known } = await syncOrganisation(invocation.env);
      const { storage, release } = organisation;
      const stores = storesOf(invocation.env, organisation);
      const gathered = await gather(stores, storage.needed, release, known);
      const { sound, parts } = gathered;
      const others = stores.filter(({ address }) => !gathered.faults.some(({ store }) => store === address));
      const faults = [...gathered.faults, ...(await leftovers(others, release))];
      const repairable = [
        ...faults.map(({ message }) => message),
        "A window still opens. `hiveforge-admin publish` repairs the stores.",
      ];
      const trouble = parts ? repairable.join("\n  ") : tooFew(storage, gathered).message;
      const verdict = faults.length === 0 ? [green("✓ "), "Every store is sound."] : [red("✗ "), trouble];
      const nodes = nodesToReview(invocation.env, organisation);
      invocation.report({ ...summaryOf(organisation), sound, faults, ...nodes }, [
        ...table([...organisationRows(organisation), ...nodeRows(nodes)], ""),
        verdict,
      ]);
      if (faults.length > 0) invocation.exitCode = EXIT.failed;
    });
}
