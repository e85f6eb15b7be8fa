import { afterAll, beforeAll, expect, it } from "vitest";
import type { AuditRecord } from "../../audit/log";
import { interruptAt } from "../support/interrupt";
import { describeLab, lab, waitFor } from "../support/lab";
import { plainPulumi } from "../support/pulumi";
import { keyFile } from "../support/secrets";
import { HIVEFORGE, destroy, healthy, hiveforge, hiveforgeJson, onGuest, sshFromPeer } from "../support/tenants";
import { expectClean, succeeds } from "./days";

const SLUG = "keys";
const PASSWORD = "a password that hardening turns off";

describeLab("rotating the SSH key of a created and an adopted server", () => {
  const stack = plainPulumi(SLUG);
  let spec: object;
  let addresses: string[];
  let guest: { id: string; ipv4: string };
  const currentKey = async () => keyFile((await stack.outputs()).sshPrivateKey);
  const opens = (key: string, port = 22) =>
    Promise.all(addresses.map(async (address) => (await sshFromPeer(`ops@${address}`, port, key, "true")).code === 0));
  const kill = async (at: (record: AuditRecord) => boolean) => {
    await interruptAt([...HIVEFORGE, "rotate", SLUG, "ssh-key"], { slug: SLUG, at, signal: "SIGKILL" });
    await waitFor(
      "the engine to end",
      60,
      async () => (await hiveforgeJson(["status", SLUG])).result.status !== "RUNNING",
    );
    for (const label of ["made", "own"]) {
      const { stdout, stderr } = await hiveforge(["ssh", SLUG, label, "--", "sudo id -u"]);
      expect(stdout, stderr).toBe("0\n");
    }
  };

  beforeAll(async () => {
    guest = await lab().createMachine({ hostname: "own", rootPassword: PASSWORD });
    const own = { role: "vpn", label: "own", ssh: { host: guest.ipv4, password: PASSWORD } };
    spec = { name: "Keys", wallClockCapSeconds: 900, servers: [{ role: "vpn", label: "made" }, own] };
    addresses = (await healthy(spec)).servers.map(({ address }) => address!);
  });
  afterAll(async () => {
    await destroy(SLUG);
    if (guest) await lab().removeMachine(guest.id);
  });

  it("survives a kill before any server has the new key, and the next up finishes it while sshd moves", async () => {
    const old = await currentKey();
    await kill(({ kind, event }) => kind === "run" && event === "started");
    expect(await opens(old)).toEqual([true, true]);

    spec = { ...spec, sshPort: 2222 };
    await healthy(spec);
    expect([await opens(old, 2222), await opens(await currentKey(), 2222)]).toEqual([
      [false, false],
      [true, true],
    ]);
  });

  it("survives one kill after another, and ends with one key of its own on each server", async () => {
    const old = await currentKey();
    await kill(({ step }) => step === "add key");
    await kill(({ step }) => step === "revoke keys");
    await succeeds(["rotate", SLUG, "ssh-key"]);
    expect([await opens(old, 2222), await opens(await currentKey(), 2222)]).toEqual([
      [false, false],
      [true, true],
    ]);
    for (const address of addresses) {
      expect(await onGuest(address, "grep -c ' hiveforge (hiveforge)$' /home/ops/.ssh/authorized_keys")).toBe("1");
    }
    await expectClean(SLUG);
  });
});
