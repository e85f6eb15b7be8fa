import { beforeAll, expect, it } from "vitest";
import { Secret } from "../../core/secret";
import { tokenAddress } from "../../enrollment/token/address";
import { isSignedBy, wrapFor } from "../../enrollment/token/certificates";
import { findToken, unlockToken } from "../../enrollment/token/pkcs11";
import { PIN, Reader, SoftToken, describeWithTokens } from "../support/softhsm";

describeWithTokens("a PKCS#11 token", () => {
  let card: SoftToken;
  beforeAll(() => void (card = new SoftToken("card", { ids: ["01", "03"] })));

  it("signs with one key and unwraps with another, and only while it is plugged in", async () => {
    const reader = new Reader();
    card.plug(reader);
    const env = { ...process.env, ...reader.env };
    const address = tokenAddress(env, { encryptionKeyId: "03" });
    const found = await findToken(env, address);
    const token = await unlockToken(env, address, found, new Secret(PIN));
    const data = Buffer.alloc(20_000, "\0\r\n\xff");
    expect(isSignedBy(card.certificate, data, await token.sign(data))).toBe(true);
    expect(found.encryptionCertificate).not.toBe(card.certificate);
    expect(await token.unwrap(wrapFor(found.encryptionCertificate, data.subarray(0, 99)))).toEqual(
      data.subarray(0, 99),
    );
    expect(await token.present()).toBe(true);
    card.pull();
    expect(await token.present()).toBe(false);
    await expect(token.sign(data)).rejects.toThrow("is not plugged in");
  });

  it("asks which of two is meant, and explains a key or a module that will not do", async () => {
    const reader = new Reader();
    const env = { ...process.env, ...reader.env };
    const find = (flags = {}) => findToken(env, tokenAddress(env, flags));
    new SoftToken("weak", { key: "rsa:1024" }).plug(reader);
    await expect(find()).rejects.toThrow("its key is RSA-1024");
    card.plug(reader);
    const serial = /(\w+) \(card\)/.exec(await find().then(String, String))![1];
    expect((await find({ serial })).certificate).toBe(card.certificate);
    await expect(find({ serial, keyId: "02" })).rejects.toThrow("it has no certificate");
    await expect(find({ module: "/no/such.so" })).rejects.toThrow("/no/such.so did not load");
  });
});
