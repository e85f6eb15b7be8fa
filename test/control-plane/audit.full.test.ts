import { spawnSync } from "node:child_process";
import { expect, it, onTestFinished } from "vitest";
import { tenantAuditLog } from "../../library";
import { checked, read } from "../audit/auditor";
import { editLines, scratch } from "../audit/support";
import { TOKEN, dryRunService } from "./support";

it("serves a proof for an auditor, and goes on under a new audit key", async () => {
  const { api, home, stop } = await dryRunService();
  onTestFinished(stop);
  const post = () =>
    fetch(`${api.url}/tenants/acme/audit/proof`, { method: "POST", headers: { authorization: `Bearer ${TOKEN}` } });
  const proved = async () => {
    const [cwd, input] = [scratch(), Buffer.from(await (await post()).arrayBuffer())];
    expect(spawnSync("tar", ["-x"], { cwd, input, encoding: "utf8" })).toMatchObject({ status: 0, stderr: "" });
    const publicKey = (await api.send("GET", "/audit/public.pem")).text;
    return { ...checked(cwd, publicKey), publicKey };
  };
  await api.create("Acme", { servers: [{ role: "vpn" }] });
  const first = await proved();
  expect(first.statement).toMatchObject({ tenant: "acme", dry_run: true });

  const { status, body, text } = await api.send("POST", "/audit/rekey");
  expect([status, body.logs, text.includes(read(home, "audit.key").trim())]).toEqual([200, 1, false]);
  expect((await api.send("GET", "/tenants/acme/credentials")).status).toBe(200);
  const second = await proved();
  expect([second.text.startsWith(first.text), second.publicKey === first.publicKey]).toEqual([true, false]);

  editLines(tenantAuditLog("acme", { env: { HIVEFORGE_HOME: home }, dryRun: true }), (lines) => lines.pop());
  expect((await post()).status).toBe(409);
});
