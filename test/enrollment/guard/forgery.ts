/* What a removed admin can make from a copy of the stores, for the tests to see refused. */
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { Secret } from "../../../core/secret";
import { Issuer } from "../../../enrollment/gateway/issuer";
import { createAuthority, crossCertificate } from "../../../enrollment/organisation/authority";
import { issuerIn } from "../../../enrollment/organisation/contents";
import { authorise, pull } from "../../../enrollment/organisation/keys";
import { tokenAddress } from "../../../enrollment/token/address";
import { pinOf } from "../../../enrollment/trust/certificates";
import { memberDigest, signList } from "../../../enrollment/trust/list";
import { PIN } from "../../support/softhsm";
import type { Workstation } from "../window-support";
import { mockGuard } from "./support";

type Authority = ReturnType<typeof issuerIn>;

/** The CA with its key, as the admin at this machine can read it. */
export async function authorityAt({ env }: Workstation): Promise<Authority> {
  const authorised = await authorise({ env, address: tokenAddress(env), askPin: async () => new Secret(PIN) });
  return issuerIn((await pull(env, authorised)).files, authorised.organisation);
}

/** A CA that looks like the successor of `old`. */
export async function rivalOf(old: Authority): Promise<Authority> {
  const { certificate, key } = await createAuthority("acme");
  return { certificate, key: key.reveal(), chain: await crossCertificate(certificate, old) };
}

/** A guard that admits anyone, with a certificate for the member `node` and a list that has it, both from `authority`. */
export async function forgedGuard(authority: Authority, node: string, revoked: string[] = []) {
  const issuer = await Issuer.create({ organisation: "acme", issuer: authority });
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  const cert = (await issuer.forNode(node, publicKey.export({ type: "spki", format: "der" }))) + issuer.chain;
  const [id, pin] = [randomUUID(), pinOf(publicKey)];
  const { text } = signList(
    await issuer.forSigner(),
    { members: [memberDigest({ id, name: node, pin })], revoked },
    3600,
  );
  const key = privateKey.export({ type: "pkcs8", format: "pem" }).toString();
  return mockGuard(node, { key, cert }, `${text}guard ${id} ${pin}\n`, "known anyone\n");
}
