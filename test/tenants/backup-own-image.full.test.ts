import { join } from "node:path";
import { afterAll, expect, it } from "vitest";
import { newVpnKeys } from "../../tenants/vpn/client-config";
import { describeLab, lab } from "../support/lab";
import { BASE, destroy, healthy, onGuest, scratch } from "../support/tenants";
import { APP, pageOf } from "./backup-support";
import { credentials, succeeds } from "./days";

describeLab("a tenant whose app's image lies in its own registry", () => {
  const slug = "homemade";
  const repo = ["--repo", join(scratch(), "repository")];
  const serving = (image: string, volumes: string[]) => {
    const script = "mkdir -p /data; [ -e /data/index.html ] || echo empty >/data/index.html; exec httpd -f -h /data";
    const app = { image, command: ["sh", "-c", script], ports: ["8000:80"], volumes, stop_signal: "SIGKILL" };
    return { name: slug, app: { compose: { services: { app } } } };
  };
  const placeholder = serving("busybox", []);
  const spec = serving(`registry.${slug}.${BASE}/game:1`, ["./data:/data"]);
  afterAll(() => destroy(slug));

  it("comes back after a destroy, with its data and its added peers", async () => {
    let address = (await healthy(placeholder)).servers[0]!.address!;
    const { user, password } = (await credentials(slug)).registry;
    await onGuest(
      address,
      `docker tag busybox 127.0.0.1:5000/game:1
       echo ${password} | docker login -u ${user} --password-stdin 127.0.0.1:5000; docker push -q 127.0.0.1:5000/game:1`,
    );
    await healthy(spec);
    await onGuest(address, `docker exec ${APP} sh -c 'echo scores >/data/index.html'`);
    const { publicKey } = newVpnKeys();
    await succeeds(["vpn", "add", slug, "laptop", `--public-key=${publicKey}`]);
    await succeeds(["backup", slug, ...repo]);
    expect((await destroy(slug)).code).toBe(0);
    await lab().flushResolver();

    address = (await healthy(placeholder)).servers[0]!.address!;
    await succeeds(["restore", slug, "--registry-only", "--yes", ...repo]);
    await healthy(spec);
    expect(await pageOf(slug)).toBe("empty\n");
    await succeeds(["restore", slug, "--yes", ...repo]);
    expect(await pageOf(slug)).toBe("scores\n");
    expect(await onGuest(address, "wg show wg0 peers")).toBe(publicKey);
  }, 1_200_000);
});
