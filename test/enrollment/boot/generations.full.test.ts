import { closeSync, openSync, readFileSync, writeSync } from "node:fs";
import { expect, it } from "vitest";
import { sha256Hex } from "../../../core/digest";
import { run } from "../../../core/process";
import { describeWithTokens } from "../../support/softhsm";
import { succeeded } from "../window-support";
import { buildGeneration, newRack } from "./rack";

const timeout = 45 * 60_000;
const isUp = (name: string) => `Generation ${name} is up, with Secure Boot on.`;

describeWithTokens("a generation that is served by PXE", () => {
  it.each(["provisioner", "build"] as const)("boots with Secure Boot under the policy %s", async (policy) => {
    const rack = await newRack(policy, "zero.efi");
    const unsigned = await buildGeneration("zero");
    succeeded(
      await rack.workstation.publish(
        "--generation",
        `zero=${policy === "build" ? await rack.key.sign(unsigned) : unsigned}`,
      ),
    );
    await rack.open();
    if (policy === "provisioner") await rack.enroll("sign", sha256Hex(readFileSync(unsigned)));
    const machine = rack.newMachine().powerOn();
    await machine.prints(" is up, with ");
    await machine.ended;
    expect(machine.printed()).toContain(isUp("zero"));
  });
});

describeWithTokens("a machine's life with Secure Boot", () => {
  it("under build: enrolls, boots with the window shut, and stops once it is revoked", { timeout }, async () => {
    const rack = await newRack("build");
    const images = [
      ...["--preboot", `preboot=${await rack.key.sign((await rack.buildPreboot()).path)}`],
      ...["--generation", `one=${await rack.key.sign(await buildGeneration("one"))}`],
    ];
    succeeded(await rack.workstation.admin("publish", ...images, "--pin-stdin"));
    await rack.open();
    const guard = await rack.startGuard();
    const machine = rack.newMachine();
    const status = async (name: string) => (await rack.nodes()).find((node) => node.name === name)?.status;

    const first = machine.powerOn({ token: await rack.mint("metal-1") });
    expect(await machine.generationAfter(first)).toContain(isUp("one"));
    expect(await status("metal-1")).toBe("confirmed");

    await rack.enroll("close");
    const second = machine.powerOn();
    expect(await machine.generationAfter(second)).toContain(isUp("one"));
    expect(second.printed()).toContain("The guard knows this machine as metal-1.");

    await rack.enroll("revoke", "metal-1");
    const third = machine.powerOn();
    await third.prints("The guard refuses this machine");
    await guard.prints("an unknown machine, and no window is open");
    expect(third.printed()).not.toContain("Starting the generation");

    await rack.open();
    await third.prints("Type a cloud token");
    third.type(await rack.mint("metal-2"));
    expect(await machine.generationAfter(third)).toContain(isUp("one"));
    expect([await status("metal-1"), await status("metal-2")]).toEqual(["revoked", "confirmed"]);
  });

  it("under provisioner: waits for the admin's signature, and later does without a guard", { timeout }, async () => {
    const rack = await newRack("provisioner");
    const [preboot, generation] = [await rack.buildPreboot(), await buildGeneration("two")];
    expect((await rack.buildPreboot()).digest).toBe(preboot.digest);
    const images = ["--preboot", `preboot=${preboot.path}`, "--generation", `two=${generation}`];
    succeeded(await rack.workstation.admin("publish", ...images, "--pin-stdin"));
    await rack.open();
    await rack.enroll("sign", preboot.digest);
    const guard = await rack.startGuard();
    const machine = rack.newMachine();
    const markDisk = (byte: string) => {
      const disk = openSync(machine.disk, "r+");
      writeSync(disk, byte, 2 ** 31 - 100);
      closeSync(disk);
    };

    markDisk("x");
    const first = machine.powerOn({ token: await rack.mint("metal-1") });
    await first.prints("nowhere to keep its identity");
    await run(["cmp", "-n", String(2 ** 23), machine.disk, "/dev/zero"]);
    markDisk("\0");
    await first.prints("The gateway serves no generation");
    await rack.enroll("sign", sha256Hex(readFileSync(generation)));
    expect(await machine.generationAfter(first)).toContain(isUp("two"));
    expect(await rack.nodes()).toContainEqual(expect.objectContaining({ name: "metal-1", status: "confirmed" }));

    await rack.enroll("close");
    await guard.stop();
    const second = machine.powerOn();
    expect(await machine.generationAfter(second)).toContain(isUp("two"));
    expect(second.printed()).toContain("No guard answers.");
  });
});
