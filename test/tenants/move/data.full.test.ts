// What the two servers of a move do by themselves. Each test goes on from where the one before left the move.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { start } from "../../../core/process";
import { poll } from "../../../core/retry";
import type { MoveResult } from "../../../tenants/move/types";
import { interruptAt } from "../../support/interrupt";
import { describeLab, lab, run } from "../../support/lab";
import {
  BASE,
  HIVEFORGE,
  destroy,
  fromPeer,
  healthy,
  hiveforge,
  hiveforgeJson,
  inClouds,
  onGuest,
  specFile,
} from "../../support/tenants";
import { FLAWLESS, startTraffic, trafficApp } from "../../support/traffic";
import { expectClean } from "../days";

const SLUG = "carried";
const DOMAIN = `${SLUG}.${BASE}`;
const LONG = 1_800_000;
const DATA = "/var/lib/docker/volumes/forge-app_data/_data";

// On Debian 13, the server's /run/gate says whether the app starts at once, waits, or crashes.
const GATE = `if grep -q ^13 /version; then
  while grep -qs wait /host/gate; do sleep 0.2; done
  grep -qs open /host/gate || { echo "The gate is shut."; exit 1; }
fi
exec "$$@"`;
const app = trafficApp({ APP_DATA: "/var/uploads" });
const services = {
  web: {
    ...app,
    user: "0",
    init: true,
    entrypoint: ["sh", "-c", GATE, "-", ...app.entrypoint],
    volumes: ["data:/var/uploads", "/etc/debian_version:/version:ro", "/run:/host:ro"],
    depends_on: { migration: { condition: "service_completed_successfully" } },
  },
  migration: { image: "busybox", command: ["sh", "-c", "echo ran >>/data/migrations"], volumes: ["data:/data"] },
  files: {
    image: "busybox",
    init: true,
    command: "httpd -f -p 1337 -h /data",
    ports: ["1337:1337"],
    volumes: ["data:/data:ro", "./mounted:/mounted", "/srv/outside:/outside"],
  },
  writer: {
    image: app.image,
    user: "0",
    entrypoint: ["python3", "-c", readFileSync(join(__dirname, "last-writes.py"), "utf8")],
    ports: ["1337:1337/udp"],
    volumes: ["/scratch"],
  },
};
const on = (server: object) => ({
  name: SLUG,
  app: { port: 8000, compose: { services, volumes: { data: {} } } },
  servers: [{ role: "all-in-one", openPorts: ["1337", "1337/udp"], ...server }],
});
const DEBIAN_13 = on({ cloud: "hetzner", image: "debian-13" });

const FILL = `cd ${DATA}
mkdir -p folder/below; echo one >folder/file; ln folder/file folder/below/link; chown 1234:4321 folder/file; chmod 4711 folder/file
python3 -c 'import os; os.setxattr("folder/file", "user.mark", b"kept")'
ln -s /etc/passwd symlink; truncate -s 200M sparse; mkfifo fifo; echo two | tee '#hash' $'not\\xffutf-8' $'line\\nbreak'
echo three | tee /srv/outside/file /opt/forge/app/mounted/file /opt/forge/registry/data/file
docker commit $(docker ps -qf name=files) only-here:1`;

const LIST = `anonymous=$(dirname /var/lib/docker/volumes/*/_data/mapped)
for folder in ${DATA} $anonymous /srv/outside /opt/forge/app/mounted /opt/forge/registry/data; do
  cd $folder
  find . ! -name posts -printf '%p %y %m %U:%G %n %l %Ts\\n' | sort
  find . -type f ! -name posts -print0 | sort -z | xargs -0 md5sum
done | cat -v
cd ${DATA}; du sparse; python3 -c 'import os; print(os.getxattr("folder/file", "user.mark"))'
docker image inspect -f '{{.Id}}' only-here:1`;

/** A look at a guest costs too much to take more often. */
async function waitFor(what: string, seconds: number, look: () => Promise<boolean>) {
  expect(await poll(look, { delayMs: 1000, timeoutMs: seconds * 1000 }), what).toBe(true);
}

describeLab("the two servers of a move", () => {
  let old: string;
  let next: string;
  const posted: string[] = [];

  const running = (address: string) => onGuest(address, "docker ps -q");
  const stageOf = (address: string) => onGuest(address, "jq -r .stage /var/lib/forge/move/stage.json");
  const atOld = (host: string, path = "/") =>
    fromPeer("-f", "--resolve", `${host}:443:${old}`, `https://${host}${path}`);
  const finish = [...HIVEFORGE, "move", SLUG, "--finish", "--no-rollback"];

  async function reboot(address: string) {
    await onGuest(address, "touch /run/before; systemctl reboot").catch(() => undefined);
    const isBack = "test ! -e /run/before && systemctl is-active -q docker multi-user.target && docker info";
    await waitFor("the reboot", 300, () => onGuest(address, isBack).then(Boolean, () => false));
  }

  beforeAll(async () => {
    old = (await healthy(on({ cloud: "linode", image: "linode/debian12" }))).servers[0]!.address!;
    await onGuest(old, FILL);
  }, LONG);
  afterAll(() => destroy(SLUG));

  it("are not built while the old one has data that would be left behind", async () => {
    await onGuest(old, "docker volume create by-hand");
    const { code, stdout, stderr } = await hiveforge(["move", specFile(DEBIAN_13), "--yes"]);
    await onGuest(old, "docker volume rm by-hand");
    expect(code).not.toBe(0);
    expect(stdout + stderr).toContain("volume by-hand");
    expect((await inClouds(SLUG)).instances).toHaveLength(1);
  });

  it(
    "stay with the old app if the new one does not start, and answer the visitors who waited",
    { timeout: LONG },
    async () => {
      const moving = hiveforgeJson<MoveResult>(["move", specFile(DEBIAN_13), "--yes", "--no-rollback"]);
      await waitFor("the copy", 1500, () => onGuest(old, "ls /var/lib/forge/move/versions").then(Boolean, () => false));
      const traffic = await startTraffic(DOMAIN);
      const { result } = await moving;
      const report = await traffic.stop();
      posted.push(...report.posted);
      next = await onGuest(old, "jq -r .peer.host /var/lib/forge/move/settings.json");

      expect(result).toMatchObject({ outcome: "unfinished", failedStep: "switch" });
      expect(JSON.stringify(result)).toMatch(/The gate is shut.*The old server serves again/);
      expect(report).toMatchObject(FLAWLESS);
      expect(await running(next)).toBe("");
    },
  );

  it(
    "end with the old app alone if the operator is killed and the old server reboots in the switch",
    { timeout: LONG },
    async () => {
      await onGuest(next, "echo wait >/run/gate");
      const operator = start(lab().command(finish), { env: lab().env });
      await waitFor("the new app's trial", 900, async () => (await stageOf(next)) === "trial");
      operator.process.kill("SIGKILL");
      await operator.ended;
      await reboot(old);
      await onGuest(next, "echo open >/run/gate");
      await waitFor("the old app", 400, async () => (await stageOf(old)) === "");
      expect((await atOld(DOMAIN)).code).toBe(0);
      expect(await running(next)).toBe("");
    },
  );

  it("never run both apps if they lose touch while the new one starts", { timeout: LONG }, async () => {
    await onGuest(next, "echo wait >/run/gate");
    const moving = run(finish);
    await waitFor("the new app's trial", 900, async () => (await stageOf(next)) === "trial");
    const rule = `INPUT -s ${old} -j DROP`;
    await onGuest(next, `iptables -I ${rule}; echo open >/run/gate`);
    await waitFor("the new app", 60, async () => (await running(next)) !== "");
    await waitFor("the old app", 600, async () => (await running(old)) !== "");
    expect(await running(next)).toBe("");
    await onGuest(next, `iptables -D ${rule}`);
    const { stdout, stderr } = await moving;
    expect(stdout + stderr).toContain("The old server serves again");
  });

  it("carry every file as it was when the old app stopped, and run no migration again", { timeout: LONG }, async () => {
    const traffic = await startTraffic(DOMAIN);
    await interruptAt(finish, { slug: SLUG, at: ({ step }) => step === "commit", signal: "SIGKILL" });
    const report = await traffic.stop();
    posted.push(...report.posted);

    expect(report).toMatchObject(FLAWLESS);
    expect(await running(old)).toBe("");
    expect(await onGuest(next, LIST)).toBe(await onGuest(old, LIST));
  });

  it("forward the sites and the open ports, also after a reboot of the old one", { timeout: LONG }, async () => {
    await reboot(old);
    await waitFor("the forwarding", 120, async () => (await atOld(DOMAIN)).code === 0);
    await onGuest(next, `echo new >${DATA}/where`);

    expect(await running(old)).toBe("");
    expect((await atOld(`registry.${DOMAIN}`, "/v2/")).stderr).toContain("401");
    expect((await fromPeer(`http://${old}:1337/where`)).stdout).toBe("new\n");
    const ping = `exec 3<>/dev/udp/${old}/1337; echo echoed >&3; timeout 15 head -n 1 <&3`;
    expect((await run(["bash", "-c", ping], { from: "peer" })).stdout).toBe("echoed\n");
  });

  it("let the transfer key run nothing else", async () => {
    const ssh = `cd /usr/local/lib/forge/move; python3 -B -c 'import link, os; os.execvp("ssh", [*link.ssh(), link.REMOTE, "id"])'`;
    expect((await lab().guestExec(old, ["sh", "-c", ssh])).stderr).toContain("This key is only for a move.");
  });

  it("leave one server with every write and nothing of the move", { timeout: LONG }, async () => {
    const { result } = await hiveforgeJson<MoveResult>(["move", SLUG, "--finish", "--drain", "0"]);
    expect(result.outcome, JSON.stringify(result)).toBe("moved");

    const stored = new Set((await onGuest(next, `cat ${DATA}/posts`)).split("\n"));
    expect(posted.length).toBeGreaterThan(20);
    expect(posted.filter((id) => !stored.has(id))).toEqual([]);
    const traces = `command -v rsync || :; grep forge-move ~ops/.ssh/authorized_keys || :
      find /var/lib/forge /usr/local/lib/forge /etc/systemd/system -name '*move*'`;
    expect(await onGuest(next, traces)).toBe("");
    await expectClean(SLUG);
  });

  it("leave a former role's data behind only with --partial, and need no Caddy then", { timeout: LONG }, async () => {
    const vpnOn = (server: object) => ({ name: SLUG, servers: [{ role: "vpn", label: "all-in-one", ...server }] });
    await healthy(vpnOn({ cloud: "hetzner", image: "debian-13" }));
    const move = ["move", specFile(vpnOn({ cloud: "linode", image: "linode/debian13" })), "--yes", "--drain", "0"];
    const { code, stderr } = await hiveforge(move);
    expect(code, stderr).toBe(2);
    expect(stderr.replace(/\s+/g, " ")).toMatch(/the app's data .*the registry's data .*volume forge-app_data/);

    const key = await onGuest(next, "wg show wg0 public-key");
    const { result } = await hiveforgeJson<MoveResult>([...move, "--partial"]);
    expect(result.outcome, JSON.stringify(result)).toBe("moved");
    expect(await onGuest(result.tenant.servers[0]!.address!, "wg show wg0 public-key")).toBe(key);
  });
});
