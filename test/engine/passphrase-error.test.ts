import { expect, it } from "vitest";
import { passphraseError } from "../../engine/settings";
import { workspace } from "../cli/support";

it("says where a wrong passphrase came from", () => {
  const { env, write } = workspace();
  const said = (more: object) => passphraseError("It is wrong.", { ...env, ...more }).message;
  const [full, empty] = [write("full", "a passphrase\n"), write("empty", "\n")];
  expect(said({ PULUMI_CONFIG_PASSPHRASE_FILE: full })).toContain(`_FILE: It is wrong. It was read from ${full}.`);
  expect(said({ PULUMI_CONFIG_PASSPHRASE_FILE: empty })).toContain(`${empty} is empty.`);
  expect(said({ PULUMI_CONFIG_PASSPHRASE: "a passphrase\r" })).toContain("Windows line ending");
  expect(said({ PULUMI_CONFIG_PASSPHRASE: "a passphrase" })).toMatch(/^PULUMI_CONFIG_PASSPHRASE: It is wrong\. Set it/);
});
