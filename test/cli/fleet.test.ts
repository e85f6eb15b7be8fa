import { expect, it } from "vitest";
import { workspace } from "./support";

it("refuses two files with one domain, however it is written, and names both", async () => {
  const { run, write, folder } = workspace();
  write("a.yaml", "name: A one\nbaseDomain: ctfhive.test\ndomains: [ctf.acme.example]\n");
  const second = write("b.yaml", "name: B two\nbaseDomain: ctfhive.test\ndomains: [CTF.acme.example.]\n");
  const { code, out } = await run(["fleet", folder, "--json"]);
  expect(code).toBe(2);
  expect(JSON.parse(out).problems[0]).toEqual({
    path: expect.stringMatching(/a\.yaml: domains\[0\]$/),
    message: `ctf.acme.example is a domain of the tenant b-two, in ${second}. Keep it in one of the two files.`,
  });
});
