import { expect, it } from "vitest";
import { upWithoutTokens, withoutTokens } from "../support/existing";
import { describeLab, lab } from "../support/lab";
import { operatorKey } from "../support/outside";
import { BASE, NOTHING, destroy, fromPeer, healthy, inClouds, newKey, onGuest, sshFromPeer } from "../support/tenants";

describeLab("more servers that already exist", () => {
  it("adopts a hardened Debian 13 server as root by key, beside a created one, and keeps root's key working", async () => {
    const key = newKey();
    const guest = await lab().createMachine({
      suite: "trixie",
      hostname: "hardened",
      rootKeys: [key.publicKey],
      setup:
        "printf 'PasswordAuthentication no\\nPermitRootLogin prohibit-password\\nAllowUsers root\\n' >/etc/ssh/sshd_config.d/00-a-owner.conf",
    });
    const servers = [
      { role: "registry", providerId: "rack-7", ssh: { host: guest.ipv4, upgrade: true } },
      { role: "vpn" },
    ];
    const result = await healthy({ name: "Mixed", servers: [servers[0]] }, ["--ssh-key", key.path]);
    expect(result.servers).toMatchObject([{ cloud: "existing", providerId: "rack-7", address: guest.ipv4 }]);
    expect((await sshFromPeer(`root@${guest.ipv4}`, 22, key.path, "true")).code).toBe(0);
    expect((await fromPeer("-o", "/dev/null", "-w", "%{http_code}", `https://registry.mixed.${BASE}/v2/`)).stdout).toBe(
      "401",
    );

    await healthy({
      name: "Mixed",
      servers: [{ ...servers[0], ssh: { host: guest.ipv4, upgrade: true, privateKeyPath: key.path } }, servers[1]],
    });
    await destroy("mixed");
    expect(await inClouds("mixed")).toEqual(NOTHING);
    expect(await onGuest(guest.id, "systemctl is-active caddy")).toBe("active");
    await lab().removeMachine(guest.id);
  });

  it("can still log in after a rollback has left the password useless, and finishes once the records exist", async () => {
    const guest = await lab().createMachine({ hostname: "late", rootPassword: "root's old password" });
    const spec = {
      name: "Late",
      baseDomain: "late-dns.test",
      wallClockCapSeconds: 90,
      servers: [{ role: "registry", ssh: { host: guest.ipv4, password: "root's old password" } }],
    };
    const name = "registry.late.late-dns.test";
    const failed = await upWithoutTokens(spec);
    expect(failed.result).toMatchObject({
      status: "ROLLED_BACK",
      error: { phase: "tls", message: expect.stringContaining(`${name}  A  ${guest.ipv4}`) },
    });

    expect(failed.result.warnings).toContainEqual(
      expect.stringMatching(new RegExp(`passwords turned off.*still running.*ssh -p 22 ops@${guest.ipv4}$`)),
    );
    expect(failed.stderr).toContain("what it did to servers that existed stays");
    expect((await sshFromPeer(`ops@${guest.ipv4}`, 22, operatorKey(), "sudo docker ps -q")).stdout).not.toBe("");

    await lab().setRecords("late-dns.test", [{ name, type: "A", content: guest.ipv4 }]);
    const finished = await upWithoutTokens(spec);
    expect([finished.result.status, finished.result.warnings], finished.stderr).toEqual(["ACTIVE", []]);
    await withoutTokens("destroy", "late", "--yes");
    await lab().removeMachine(guest.id);
  });
});
