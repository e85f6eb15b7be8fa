import { X509Certificate } from "node:crypto";
import { currentState } from "../state/read";
import type { NodeRecord } from "../state/records";
import { readSigner, writeSigner } from "../state/signer";
import type { NodeStore } from "../state/store";
import { renew } from "../state/transitions";
import { chainsTo } from "../trust/certificates";
import type { Issuer } from "./issuer";

/**
 * Brings the state under the issuer's CA: a new key signs the member list, and each member has a certificate to fetch.
 * It changes nothing that is under that CA already, so it finishes a run that was cut short.
 */
export async function reissue(store: NodeStore, issuer: Issuer): Promise<void> {
  const { folder } = store;
  const { authority } = issuer;
  const { publicKey } = new X509Certificate(authority);
  // This machine's own guard runs as a node that may have expired. No other expired node can fetch its certificate.
  const isDue = ({ status, certificate }: NodeRecord): boolean =>
    status !== "revoked" && !new X509Certificate(certificate).verify(publicKey);
  // A gateway with the old CA can add a node until the signer is replaced, so there may be a second round.
  for (;;) {
    const due = currentState(folder).nodes.filter(isDue);
    if (due.length === 0 && readSigner(folder)?.authority === authority) return;
    const certificates = new Map<string, string>();
    for (const { id, name, certificate } of due) {
      const spki = new X509Certificate(certificate).publicKey.export({ type: "spki", format: "der" });
      certificates.set(id, await issuer.forNode(name, spki));
    }
    const signer = await issuer.forSigner();
    await store.change((draft) => {
      const held = readSigner(folder);
      if (held?.authority !== authority) {
        if (held && chainsTo(held.certificate + held.chain, authority)) {
          throw new Error(
            "The nodes have moved to a newer CA than this machine's record names. " +
              "Run `hiveforge-admin join` on the newest record, or remove that admin again.",
          );
        }
        writeSigner(folder, signer);
      }
      renew(draft, certificates);
    });
  }
}
