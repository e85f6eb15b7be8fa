// A suspended CTFd, its certificates, its own registry and a second server.
import { afterAll, beforeAll, expect, it } from "vitest";
import type { Credentials } from "../../tenants/types";
import { describeLab, waitFor } from "../support/lab";
import { BASE, destroy, fromPeer, healthy, hiveforge, hiveforgeJson, onGuest, up } from "../support/tenants";

const SLUG = "paused";
const DOMAIN = `${SLUG}.${BASE}`;
const CONTAINERS = "docker ps -q --filter label=com.docker.compose.project=forge-app | wc -l";

const ask = async (host: string) => (await fromPeer("-w", "|%{http_code}", `https://${host}/`)).stdout;
const credentials = async () => (await hiveforgeJson<Credentials>(["credentials", SLUG])).result;

async function ends(status: string, call: ReturnType<typeof up>) {
  const { code, result, stderr } = await call;
  expect([code, result.status], `${stderr}\n${JSON.stringify(result.error)}`).toEqual([0, status]);
  return result;
}

describeLab("a suspended tenant", () => {
  let address: string;
  beforeAll(async () => {
    address = (await healthy({ name: SLUG })).servers[0]!.address!;
    await ends("SUSPENDED", hiveforgeJson(["suspend", SLUG]));
  });
  afterAll(() => destroy(SLUG));

  it("still gets certificates, and gives its logs", async () => {
    const serial = () =>
      onGuest(
        address,
        `openssl s_client -connect 127.0.0.1:443 -servername ${DOMAIN} </dev/null 2>/dev/null | openssl x509 -noout -serial || :`,
      );
    const before = await serial();
    await onGuest(address, "rm -r /var/lib/caddy/.local/share/caddy/certificates; systemctl restart caddy");
    await waitFor("the notice", 90, async () => (await ask(DOMAIN)).endsWith("|503"));
    expect([before, ""]).not.toContain(await serial());
    expect((await hiveforge(["logs", SLUG, "app"])).stdout).toContain("app | ");
  });

  it("gives CTFd a rotated password at the resume, and no sooner starts it", async () => {
    const old = (await credentials()).app!;
    await ends("SUSPENDED", hiveforgeJson(["rotate", SLUG, "admin-password"]));
    expect(await onGuest(address, CONTAINERS)).toBe("0");
    await ends("ACTIVE", hiveforgeJson(["resume", SLUG]));
    const logIn = async ({ user, password, url }: typeof old) =>
      (
        await fromPeer(
          "-o",
          "/dev/null",
          "-w",
          "%{redirect_url}",
          "-d",
          `name=${user}`,
          "--data-urlencode",
          `password=${password}`,
          url,
        )
      ).stdout;
    expect(await logIn((await credentials()).app!)).toContain("/challenges");
    expect(await logIn(old)).toBe("");
  });

  it("gets a new server with the notice, and at the resume an image from its own registry on both", async () => {
    const { user, password } = (await credentials()).registry!;
    await onGuest(
      address,
      `docker pull -q busybox; docker tag busybox 127.0.0.1:5000/game:1
       echo ${password} | docker login -u ${user} --password-stdin 127.0.0.1:5000; docker push -q 127.0.0.1:5000/game:1`,
    );
    await ends("SUSPENDED", hiveforgeJson(["suspend", SLUG]));
    const command = ["sh", "-c", "echo game >/tmp/index.html; exec httpd -f -h /tmp"];
    const game = { image: `registry.${DOMAIN}/game:1`, command, ports: ["8000:80"], stop_signal: "SIGKILL" };
    const servers = [{ role: "all-in-one" }, { role: "app", label: "second" }];
    const result = await ends("SUSPENDED", up({ name: SLUG, servers, app: { compose: { services: { game } } } }));
    for (const server of result.servers) {
      expect(await onGuest(server.address!, CONTAINERS)).toBe("0");
      expect(server.probes).toContainEqual(expect.objectContaining({ name: "notice", ok: true }));
    }

    await ends("ACTIVE", hiveforgeJson(["resume", SLUG]));
    expect([await ask(DOMAIN), await ask(`second.${DOMAIN}`)]).toEqual(["game\n|200", "game\n|200"]);
    const { code, stdout } = await hiveforge(["check", SLUG]);
    expect(code, stdout).toBe(0);
  });
});
