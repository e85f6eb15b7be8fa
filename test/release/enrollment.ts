import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { onTestFinished } from "vitest";
import { recordNotice } from "../../enrollment/maintainer/members";
import { enrollmentFolder } from "../../enrollment/paths";
import { readState } from "../../enrollment/state/file";
import { stateOf } from "../../enrollment/window/state";
import { HOST_KEY } from "../enrollment/gateway/support";
import { confirmMember } from "../enrollment/guard/support";
import { Workstation, succeeded } from "../enrollment/window-support";
import { SoftToken } from "../support/softhsm";
import { pack, TEST_KEYS, unpack } from "./support";

/** The organisation's signed record names its store, which therefore has to be at the same path everywhere. */
const STORE = "/tmp/hiveforge-release-store";

function newWorkstation() {
  const clear = () => rmSync(STORE, { recursive: true, force: true });
  clear();
  const workstation = new Workstation({
    HIVEFORGE_AUDIT_KEY: TEST_KEYS.HIVEFORGE_AUDIT_KEY,
    HIVEFORGE_ACTOR: "fixture",
  });
  onTestFinished(() => workstation.remove().finally(clear));
  return {
    workstation,
    places: { enrollment: enrollmentFolder(workstation.env), token: workstation.reader.ports, store: STORE },
  };
}

/** Packs an organisation with its token and shards. Of its nodes, `web` is confirmed and `db` has been revoked. */
export async function writeEnrollment(archive: string) {
  const { workstation, places } = newWorkstation();
  await workstation.found(new SoftToken("alice"), "--store", STORE);
  await workstation.open();
  const state = stateOf(workstation.env);
  for (const name of ["web", "db"]) {
    await confirmMember(state, { dir: await workstation.enrollNode(name) }, { sshHostKey: HOST_KEY });
  }
  succeeded(await workstation.enroll("close"));
  for (const notice of readState(state.folder).notices) recordNotice(state.folder, notice);
  succeeded(await workstation.enroll("revoke", "db"));

  const filesIn = (folder: string) =>
    readdirSync(folder, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => join(parentPath, name))
      .map((path) => [relative(folder, path), readFileSync(path, "base64")]);
  const packed = Object.entries(places).map(([place, folder]) => [place, Object.fromEntries(filesIn(folder))]);
  pack(archive, JSON.stringify(Object.fromEntries(packed)));
}

/** An admin's machine with what `writeEnrollment` packed, and the token plugged in. */
export function restoreEnrollment(archive: string) {
  const { workstation, places } = newWorkstation();
  const packed = JSON.parse(unpack(archive));
  for (const [place, folder] of Object.entries(places)) {
    for (const [name, data] of Object.entries<string>(packed[place])) {
      mkdirSync(dirname(join(folder, name)), { recursive: true, mode: 0o700 });
      writeFileSync(join(folder, name), data, { encoding: "base64", mode: 0o600 });
    }
  }
  return workstation;
}
