import { expect, it } from "vitest";
import { describeLab, lab, run } from "../support/lab";
import { hiveforge, specFile } from "../support/tenants";

const refusal = async (spec: object) => {
  const { code, stderr } = await hiveforge(["up", specFile({ name: "Refused", ...spec })]);
  expect(code, stderr).toBe(2);
  return stderr.replace(/\s+/g, " ");
};

describeLab("a domain that cannot serve a tenant", () => {
  it("is refused for a CAA record that forbids the lab's CA, and leaves no miss in the resolver", async () => {
    const caa = { name: "strict.test", type: "CAA", content: '0 issue "pki.goog"' };
    await lab().setRecords("strict.test", [caa]);
    for (const dns of ["cloudflare", "manual"]) {
      expect(await refusal({ baseDomain: "strict.test", dns })).toContain(
        'The CAA records of strict.test (0 issue "pki.goog") forbid letsencrypt.org',
      );
    }
    await lab().setRecords("strict.test", [caa, { name: "refused.strict.test", type: "A", content: "198.51.100.9" }]);
    expect((await run(["getent", "hosts", "refused.strict.test"])).stdout).toContain("198.51.100.9");
  });

  it("is refused if its registrar delegates it elsewhere", async () => {
    await lab().setRecords("left.test", [{ name: "left.test", type: "NS", content: "ns.other.test" }]);
    expect(await refusal({ baseDomain: "ctf.left.test" })).toContain("left.test is delegated to ns.other.test");
  });
});
