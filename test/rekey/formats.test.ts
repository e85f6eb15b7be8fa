import { randomBytes } from "node:crypto";
import { expect, it } from "vitest";
import { parse } from "yaml";
import { decrypt, encrypt } from "../../engine/storage/cipher";
import { CONFIG, EncryptedFile, STATE } from "../../engine/storage/reencrypt";

const saltFor = (key: Buffer) => `v1:${randomBytes(8).toString("base64")}:${encrypt("pulumi", key)}`;
const [oldKey, key] = [randomBytes(32), randomBytes(32)];
const [oldSalt, salt, secret] = [saltFor(oldKey), saltFor(key), encrypt("sécret", oldKey)];
const converted = (text: string, format = CONFIG) =>
  `${new EncryptedFile(Buffer.from(text), format).reencrypted([oldKey], { salt, key })}`;

it.each([
  `# encryptionsalt: ${oldSalt}\nencryptionsalt: ${oldSalt}\nconfig:\n  a:b: # café\n    secure: ${secret}\n`,
  `\uFEFFencryptionsalt: "${oldSalt}"\r\nconfig:\r\n  a:b: { secure: '${secret}' }\r\n`,
  `config:\n  a:b:\n    secure: >-\n      ${secret}\nencryptionsalt: ${oldSalt}\n`,
  JSON.stringify({ config: { "a:b": { secure: secret } }, encryptionsalt: oldSalt }),
])("converts a config file however it is written, and keeps the rest of it (%#)", (text) => {
  const after = converted(text);
  const { encryptionsalt, config } = parse(after);
  expect([encryptionsalt, `${decrypt(config["a:b"].secure, key)}`]).toEqual([salt, "sécret"]);
  expect(after.replace(salt, oldSalt).replace(config["a:b"].secure, secret)).toBe(text);
});

it("leaves a checkpoint's large numbers, and its resources' own data, as they are", () => {
  const data = `"n":9007199254740993,"salt":"${oldSalt}","file":${JSON.stringify(`{"secure":"${secret}"}`)}`;
  const text = `{"secrets_providers":{"type":"passphrase","state":{"salt":"${oldSalt}"}},${data},"ciphertext":"${secret}"}`;
  const after = converted(text, STATE);
  expect(after).toContain(data);
  expect(JSON.parse(after).secrets_providers.state.salt).toBe(salt);
  expect(`${decrypt(JSON.parse(after).ciphertext, key)}`).toBe("sécret");
});
