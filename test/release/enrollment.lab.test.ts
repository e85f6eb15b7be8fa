import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { run } from "../../core/process";
import { readMembers } from "../../enrollment/maintainer/members";
import { loadOrganisation } from "../../enrollment/organisation/file";
import { findNode } from "../../enrollment/state";
import { readState } from "../../enrollment/state/file";
import { verifyList } from "../../enrollment/trust/list";
import { ListPublisher } from "../../enrollment/trust/publisher";
import { stateOf } from "../../enrollment/window/state";
import { installPackages } from "../../lab/system/packages";
import { HOST_KEY } from "../enrollment/gateway/support";
import { succeeded } from "../enrollment/window-support";
import { describeWithTokens } from "../support/softhsm";
import { HIVEFORGE } from "../support/tenants";
import { restoreEnrollment } from "./enrollment";
import { FIXTURES } from "./support";

describeWithTokens("an organisation that a release stored", () => {
  it.each(readdirSync(FIXTURES))(
    "keeps its nodes, and enrolls more before and after a publish: %s",
    async (release) => {
      await installPackages(["curl"], process.env, console.log);
      const workstation = restoreEnrollment(join(FIXTURES, release, "enrollment.json.br"));
      const { folder } = stateOf(workstation.env);
      succeeded(await workstation.admin("status"));
      expect(readMembers(folder).map(({ name }) => name)).toEqual(["web", "db"]);
      expect(readState(folder).notices.at(-1)).toMatchObject({ event: "revoked", node: { name: "db" } });

      // The first window runs the gateway which that release published.
      await workstation.open();
      await workstation.enrollNode("before");
      succeeded(await workstation.enroll("close"));
      succeeded(await workstation.publish());
      expect((await workstation.open()).warnings).toEqual([]);
      await workstation.enrollNode("after");
      succeeded(await workstation.enroll("close"));

      expect(JSON.parse(succeeded(await workstation.enroll("list", "--json")))).toMatchObject([
        { name: "web", status: "confirmed", sshHostKey: HOST_KEY },
        { name: "db", status: "revoked" },
        { name: "before", status: "pending" },
        { name: "after", status: "pending" },
      ]);
      const { text } = new ListPublisher(folder).current();
      const list = verifyList(text, loadOrganisation(workstation.env).caCertificate);
      expect([list?.members.length, list?.revoked]).toEqual([3, [findNode(folder, "db")!.id]]);
      const verify = [...HIVEFORGE, "audit", "verify", "--log", join(folder, "audit.jsonl"), "--json"];
      expect(JSON.parse(await run(verify, { env: workstation.env }))).toMatchObject({ verdict: "intact" });
    },
  );
});
