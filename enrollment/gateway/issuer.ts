import "reflect-metadata";
import * as x509 from "@peculiar/x509";
import { X509Certificate, createPrivateKey, generateKeyPairSync } from "node:crypto";
import { isIP } from "node:net";
import { InputError } from "../../core/errors";
import { type Certify, backdated, certifierOf } from "../organisation/authority";
import type { Signer } from "../state/signer";
import { pinOf } from "../trust/certificates";
import { signerNameOf } from "../trust/list";
import { GATEWAY_NAME, type GatewayConfig } from "./contract";

const { clientAuth, codeSigning, serverAuth } = x509.ExtendedKeyUsage;

export interface TlsIdentity {
  key: string;
  cert: string;
  fingerprint: string;
}

/** Issues certificates with the organisation's CA key, which it holds in memory alone. */
export class Issuer {
  private constructor(
    private readonly organisation: string,
    /** PEM. */
    readonly authority: string,
    /** PEM: the cross-certificates, which follow a certificate so that whoever pins an earlier CA can check it. */
    readonly chain: string,
    private readonly certify: Certify,
  ) {}

  static async create({ organisation, issuer }: Pick<GatewayConfig, "organisation" | "issuer">): Promise<Issuer> {
    const [certificate, key] = [new X509Certificate(issuer.certificate), createPrivateKey(issuer.key)];
    if (key.asymmetricKeyDetails?.namedCurve !== "prime256v1" || !certificate.checkPrivateKey(key)) {
      throw InputError.at("issuer", "Give the CA's certificate and its own ECDSA P-256 key.");
    }
    const authority = certificate.toString();
    const certify = await certifierOf({ certificate: authority, key: issuer.key });
    return new Issuer(organisation, authority, issuer.chain ?? "", certify);
  }

  /** `publicKey` is DER. */
  forNode(name: string, publicKey: Buffer): Promise<string> {
    return this.#issue(name, [`${name}.node.hiveforge.invalid`], publicKey, [clientAuth, serverAuth]);
  }

  async forGateway(host: string): Promise<TlsIdentity> {
    const { key, spki, pin } = newKey();
    const certificate = await this.#issue(GATEWAY_NAME, [GATEWAY_NAME, host], spki, [serverAuth]);
    return { key, cert: certificate + this.chain, fingerprint: pin };
  }

  /** A new key for the member list. It is no CA, and can pass for neither a node nor the gateway. */
  async forSigner(): Promise<Signer> {
    const { authority, chain } = this;
    const { key, spki } = newKey();
    const certificate = await this.#issue("member list", [signerNameOf(authority)], spki, [codeSigning]);
    return { key, certificate, authority, chain };
  }

  #issue(name: string, hosts: string[], spki: Buffer, usages: x509.ExtendedKeyUsage[]): Promise<string> {
    const subject: x509.JsonName = [{ O: [this.organisation] }, { CN: [name] }];
    return this.certify({ subject, publicKey: new Uint8Array(spki), notBefore: backdated() }, [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension(usages),
      new x509.SubjectAlternativeNameExtension(hosts.map((value) => ({ type: isIP(value) ? "ip" : "dns", value }))),
    ]);
  }
}

/** P-256 rather than Ed25519, which firmware and some builds of curl cannot check. */
function newKey(): { key: string; spki: Buffer; pin: string } {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  return {
    key: privateKey.export({ type: "pkcs8", format: "pem" }).toString(),
    spki: publicKey.export({ type: "spki", format: "der" }),
    pin: pinOf(publicKey),
  };
}
