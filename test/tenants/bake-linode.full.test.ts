import { afterAll, expect, it } from "vitest";
import type { BakeResult } from "../../tenants/bake/types";
import { describeLab, lab } from "../support/lab";
import {
  BASE,
  NOTHING,
  destroy,
  fromPeer,
  healthy,
  hiveforge,
  hiveforgeJson,
  inClouds,
  onGuest,
  specFile,
} from "../support/tenants";

const SECRET = "a-secret-that-no-image-may-hold";

describeLab("an image baked on Linode", () => {
  let image: string;
  afterAll(async () => {
    await destroy("baked");
    await hiveforge(["bake", "--delete", image]);
  });

  it("holds the packages and container images, and nothing of its builder or the tenant", async () => {
    const { code, result, stderr } = await hiveforgeJson<BakeResult>([
      "bake",
      specFile({ name: "Baked", serverSecret: SECRET }),
    ]);
    expect(code, stderr).toBe(0);
    expect(result.images).toMatchObject([{ cloud: "linode", region: "us-east", servers: ["all-in-one"] }]);
    image = result.images[0]!.image;
    const builder = /instance hf-(hiveforge-bake-\w+)-/.exec(stderr)![1]!;
    expect(await inClouds(builder)).toEqual(NOTHING);

    const look = async (script: string) =>
      (await lab().snapshotExec(image.replace("private/", "linode-image-"), script)).trim();
    expect(await look("dpkg-query -Wf '${db:Status-Status} ' docker.io caddy fail2ban")).toBe(
      "installed installed installed",
    );
    expect(await look("cat /var/lib/docker/image/*/repositories.json")).toMatch(
      /ctfd\/ctfd.*distribution\/distribution/,
    );
    const traces = `
      find /etc /root /home /var -type f -size +0 \\( -name 'ssh_host_*' -o -name 'authorized_keys*' -o -name machine-id \\
        -o -name random-seed -o -name engine-id -o -name key.json -o -name 'user-data*' -o -name instance.uuid \\
        -o -path '/var/log/*' -o -path '/var/lib/cloud/*' -o -path '*/.docker/*' -o -path '/etc/forge/*' -o -path '/var/lib/forge/*' \\)
      grep -rlE '${SECRET}|BEGIN OPENSSH PRIVATE KEY' /etc /root /home /opt /var/lib --exclude-dir=docker --exclude-dir=lists || :
      grep -F '$' /etc/shadow* || :`;
    expect(await look(traces)).toBe("");
  });

  it("gives a healthy tenant that installs and pulls nothing", async () => {
    const [server] = (await healthy({ name: "Baked", servers: [{ image }] })).servers;
    expect((await fromPeer("-f", `https://baked.${BASE}/`)).code).toBe(0);
    expect(server!.phases.filter(({ status }) => status === "ok")).toHaveLength(7);
    const seen = await onGuest(
      server!.address!,
      `grep -c "left to hiveforge's phases" /var/log/cloud-init-output.log
       grep -cs ' install ' /var/log/dpkg.log || :
       docker events --since 1h --until 0s --filter event=pull --filter event=start --format '{{.Action}}' | sort -u`,
    );
    expect(seen.split("\n").filter((line) => line !== "0")).toEqual(["3", "start"]);
  });
});
