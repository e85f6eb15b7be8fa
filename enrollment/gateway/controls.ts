import { InputError } from "../../core/errors";
import { findNode } from "../state/read";
import { isLive } from "../state/records";
import type { Draft, NodeStore } from "../state/store";
import { cancelPending, revoke } from "../state/transitions";
import type { Control, GatewayInfo } from "./contract";
import type { Grant, Proofs } from "./proofs";
import type { Tunnel } from "./tunnel";

export interface ControlParts {
  store: NodeStore;
  proofs: Proofs;
  tunnel: Tunnel;
  info: GatewayInfo;
  window: string;
}

/** What the window may ask of a gateway that is running. */
export function controls({ store, proofs, tunnel, info, window }: ControlParts): Omit<Control, "close"> {
  return {
    async mint(request) {
      const old = findNode(store.folder, request.node);
      if (request.replaces && old && isLive(old)) await this.revoke(old.name);
      if (findNode(store.folder, request.node)?.status === "confirmed") {
        throw InputError.at("node", `${request.node} is already confirmed. Choose another name, or revoke it first.`);
      }
      const minted = proofs.mint(request);
      const { id, node, expiresAt } = minted;
      const withdrawn = proofs.withdraw((grant) => grant.name === node && grant.tokenId !== id);
      await store.change((draft) => {
        recordWithdrawn(draft, withdrawn);
        draft.record("token-minted", { window, token_id: id, node, admin: request.admin, expires_at: expiresAt });
      });
      return { ...minted, address: info.address, fingerprint: info.fingerprint };
    },

    async revoke(name) {
      const withdrawn = proofs.withdraw((grant) => grant.name === name);
      // One change, which is saved even if the audit log then cannot be written.
      const node = await store
        .change((draft) => {
          recordWithdrawn(draft, withdrawn);
          const hadOnlyToken = withdrawn.length > 0 && !draft.nodes.some((node) => node.name === name);
          return hadOnlyToken ? undefined : revoke(draft, name);
        })
        .finally(() => tunnel.sync());
      if (node) return node;
      throw InputError.at("node", `${name} had not enrolled, so there is no node to revoke. Its token is withdrawn.`);
    },

    async setAdmins(admins) {
      const withdrawn = proofs.setAdmins(admins);
      await store
        .change((draft) => {
          recordWithdrawn(draft, withdrawn);
          cancelPending(draft, admins);
        })
        .finally(() => tunnel.sync());
    },
  };
}

function recordWithdrawn(draft: Draft, grants: readonly Grant[]): void {
  for (const { name, tokenId } of grants) draft.record("token-withdrawn", { node: name, token_id: tokenId });
}
