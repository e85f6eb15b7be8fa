import { createPrivateKey, sign } from "node:crypto";
import { onTestFinished } from "vitest";
import { auditKey } from "../../audit/key";
import { privateFolder } from "../../core/home";
import { parseMessage } from "../../enrollment/gateway/message";
import { createAuthority } from "../../enrollment/organisation/authority";
import { organisationOf, signedForm } from "../../enrollment/organisation/chain";
import { saveOrganisation } from "../../enrollment/organisation/file";
import { DEFAULT_POLICY } from "../../enrollment/organisation/record";
import { stateFolder, windowFolder } from "../../enrollment/paths";
import { NodeStore } from "../../enrollment/state/store";
import { confirm } from "../../enrollment/state/transitions";
import { removeSocket, serveControls } from "../../enrollment/window/socket";
import type { WindowControls, WindowStatus } from "../../enrollment/window/types";
import { workspace } from "../cli/support";
import { HOST_KEY, newConfig, open, secret } from "./gateway/support";
import { nodeRecord } from "./node-records";

export const SHUT = "no enrollment window is open";

/** A machine with an organisation. Its gateway and control socket are real; what its window says of itself is given. */
export async function machine() {
  const place = workspace({ PATH: "", HIVEFORGE_NO_DOWNLOADS: "1" });
  const { env } = place;
  const { certificate, key } = await createAuthority("acme");
  const record = {
    ...{ name: "acme", revision: 1, previous: secret(), at: new Date().toISOString(), policy: DEFAULT_POLICY },
    caCertificate: certificate,
    admins: [{ name: "alice", certificate, encryptionCertificate: certificate, wrappedKey: "AA==" }],
    storage: { needed: 1, stores: ["/nowhere"] },
    release: { id: `1-${"0".repeat(16)}`, parts: [{ bytes: 1, shards: [secret()] }] },
  };
  const signature = sign("sha256", signedForm(record), createPrivateKey(key.reveal())).toString("base64");
  const organisation = organisationOf([{ record, signature }]);
  saveOrganisation(env, organisation);
  const state = { folder: stateFolder(env, organisation), auditKey: auditKey(env, { create: true })! };
  const { gateway, enroll, mint } = await open(await newConfig({ state }));

  const openWindow = async (changes: Partial<WindowStatus> = {}, own: Partial<WindowControls> = {}) => {
    const status = { id: "first", address: "gateway.test:7443", advertised: true, tokenPresent: true, tunnel: true };
    const closesAt = new Date(Date.now() + 3_600_000).toISOString();
    const controls: Partial<WindowControls> = {
      status: async () => ({ ...status, closesAt, fingerprint: gateway.info.fingerprint, ...changes }) as WindowStatus,
      mint: (request) => gateway.mint({ ...request, admin: "alice" }),
      revoke: (node) => gateway.revoke(node),
      ...own,
    };
    const stop = await serveControls(privateFolder(windowFolder(env)), controls as WindowControls);
    let isOpen = true;
    const close = () => {
      if (isOpen) stop();
      isOpen = false;
      removeSocket(windowFolder(env));
    };
    onTestFinished(close);
    return close;
  };
  /** Enrolls with a token, and gives the function that confirms. */
  const arrive = async (token: string, fields: Record<string, string | undefined> = {}) => {
    const answer = parseMessage((await enroll({ token, "ssh-host-key": HOST_KEY, ...fields })).text);
    return async (contact = {}) => {
      await new NodeStore(state).change((draft) => confirm(draft, answer["tunnel-address"]!, answer.nonce!, contact));
      return answer.id;
    };
  };
  const up = (keys: object, ...flags: string[]) => {
    const spec = { name: "Acme", baseDomain: "ctfhive.test", authorizedKey: HOST_KEY, dns: "manual", ...keys };
    return place.run(["up", place.write("tenant.json", JSON.stringify(spec)), ...flags]);
  };
  const statusOf = async (node: string) => (await nodeRecord(env, node))?.status;
  return { ...place, folder: state.folder, gateway, enroll, mint, openWindow, arrive, up, statusOf };
}
