import { X509Certificate } from "node:crypto";
import { fingerprintOf } from "../token/certificates";
import { chainsTo, pinOf } from "../trust/certificates";
import { signReport } from "../trust/renewals";
import { type Identity, pinnedAuthority, saveRenewal } from "./identity";
import type { RosterSource } from "./source";

/** Returns the function that moves this member to a CA, and then reports that it has. It does each CA once. */
export function renewer(
  identity: Identity,
  source: RosterSource,
  onCertificate: (cert: string) => void,
): (authority: string) => Promise<void> {
  const { folder, authorization } = identity;
  let held = identity.tls.cert;
  let reported: string | undefined;
  const report = (): Promise<string> =>
    source.certificate(authorization.reveal(), signReport(pinnedAuthority(folder), held, identity.tls.key));
  return async (authority) => {
    if (authority === reported) return;
    const offered = await report();
    const certificate = new X509Certificate(offered);
    if (!chainsTo(certificate.toString(), authority) || pinOf(certificate.publicKey) !== identity.pin) {
      throw new Error("the CA in use has not yet issued this member a certificate");
    }
    if (fingerprintOf(offered) !== fingerprintOf(held)) {
      // Before it is saved, so that a folder that cannot be written does not take this guard out of service.
      onCertificate(offered);
      saveRenewal(folder, authority, offered);
      held = offered;
      await report();
    }
    reported = authority;
  };
}
