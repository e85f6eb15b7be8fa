import { expect, it } from "vitest";
import { describeWithTokens } from "../../support/softhsm";
import { succeeded } from "../window-support";
import { newRack } from "./rack";

describeWithTokens("a new machine with Secure Boot", () => {
  it("boots the served preboot by PXE, passes the guard and enrolls", async () => {
    const rack = await newRack("build");
    const preboot = await rack.key.sign((await rack.buildPreboot()).path);
    succeeded(await rack.workstation.admin("publish", "--preboot", `preboot=${preboot}`, "--pin-stdin"));
    await rack.open();
    const guard = await rack.startGuard();

    const machine = rack.newMachine().powerOn({ token: await rack.mint("metal-1") });
    await machine.prints("Enrolled as metal-1");
    expect(machine.printed()).toContain("UEFI PXEv4");
    expect(machine.printed()).toContain("Preboot started, with Secure Boot on");
    expect(guard.printed()).toContain("sent an unknown machine to the gateway on workstation");
    expect(await rack.nodes()).toContainEqual(expect.objectContaining({ name: "metal-1", status: "pending" }));
    await machine.prints("The gateway serves no generation");
  });
});
