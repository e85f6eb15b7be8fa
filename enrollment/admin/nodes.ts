/* What a change of admins means for the nodes that this machine keeps. */
import { existsSync } from "node:fs";
import { messageOf } from "../../core/errors";
import type { Environment } from "../../core/home";
import { Issuer } from "../gateway/issuer";
import { reissue } from "../gateway/reissue";
import { issuerIn } from "../organisation/contents";
import type { Organisation } from "../organisation/record";
import { stateFolder } from "../paths";
import type { Files } from "../shards/archive";
import { statePath } from "../state/file";
import { NodeStore } from "../state/store";
import { cancelPending } from "../state/transitions";
import { adminDigestThen, reviewNodes } from "../trust/review";
import { stateOf } from "../window/state";

/** Returns the names of the pending nodes that the change cancelled, or undefined if this machine keeps no nodes. */
export async function updateNodes(
  env: Environment,
  organisation: Organisation,
  files: Files,
): Promise<string[] | undefined> {
  if (!existsSync(statePath(stateFolder(env, organisation)))) return undefined;
  try {
    const store = new NodeStore(stateOf(env));
    const cancel = (): Promise<void> =>
      store.change((draft) => {
        for (const node of draft.nodes) node.adminDigest ??= adminDigestThen(node, organisation);
        cancelPending(draft, organisation.admins);
      });
    // Cancel before reissuing, so that those nodes get no certificate, and after, for any that enrolled meanwhile.
    await cancel();
    await reissue(
      store,
      await Issuer.create({ organisation: organisation.name, issuer: issuerIn(files, organisation) }),
    );
    await cancel();
    // They are picked by time of revocation, because an open window may have cancelled them before we did.
    return reviewNodes(env, organisation)
      .filter(
        ({ adminRemoved, confirmedAt, revokedAt = "" }) => adminRemoved && !confirmedAt && revokedAt >= organisation.at,
      )
      .map(({ name }) => name);
  } catch (error) {
    throw new Error(
      `The change stands, but this machine's nodes are not up to date with it. ${messageOf(error)}\n` +
        "Put that right, and run `hiveforge-admin publish`.",
    );
  }
}
