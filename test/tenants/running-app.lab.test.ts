// `logs`, `exec`, a backup under traffic and the example of a database, on one tenant. backup-live.full.test.ts has the backup's other cases.
import { join } from "node:path";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { start } from "../../core/process";
import { readSpecFile } from "../../spec/file";
import type { BackupResult } from "../../tenants/backup/types";
import type { LogLine } from "../../tenants/logs";
import type { Credentials } from "../../tenants/types";
import { describeLab, hostEnv, run, waitFor } from "../support/lab";
import {
  BASE,
  CHECKOUT,
  HIVEFORGE,
  auditRecords,
  destroy,
  fromPeer,
  healthy,
  hiveforge,
  hiveforgeJson,
  onGuest,
  scratch,
} from "../support/tenants";
import { FLAWLESS, startTraffic, trafficApp } from "../support/traffic";
import { leftBehind } from "./backup-support";

const SLUG = "daily";
const DOMAIN = `${SLUG}.${BASE}`;
const SECRET = "correct-horse-battery";
const app = {
  secretEnv: { API_KEY: SECRET },
  compose: {
    services: {
      web: { ...trafficApp({ APP_DATA: "/var/uploads" }), volumes: ["data:/var/uploads"] },
      worker: { image: "busybox", command: ["sh", "-c", "trap exit TERM; echo ready; sleep 9999 & wait"] },
    },
    volumes: { data: {} },
  },
};
const WORKER = '"$(docker ps -q --filter label=com.docker.compose.service=worker)"';

const exec = (service: string, words: string[], input?: string) =>
  hiveforge(["exec", SLUG, service, "--", ...words], { input });
const say = (format: string) => exec("worker", ["sh", "-c", 'printf "$0" >/proc/1/fd/1', format]);

async function logs(...args: string[]) {
  const { code, stdout, stderr } = await hiveforge(["logs", SLUG, ...args]);
  expect(code, stderr).toBe(0);
  return stdout;
}

function inBackground(command: string, ...args: string[]) {
  const child = start([...HIVEFORGE, command, "--lab", SLUG, ...args], { env: hostEnv() });
  onTestFinished(() => child.stop());
  let printed = "";
  child.process.stdout!.on("data", (text) => (printed += text));
  return { child, printed: () => printed, shows: (text: string) => waitFor(text, 60, () => printed.includes(text)) };
}

describeLab("a running tenant", () => {
  let address: string;
  beforeAll(async () => {
    address = (await healthy({ name: SLUG, app })).servers[0]!.address!;
  });
  afterAll(() => destroy(SLUG));

  it("runs a command with its words, input and exit code untouched, and logs it without secrets", async () => {
    const since = auditRecords(SLUG).length;
    const words = ["a b", "$HOME", "`id`", "'", "*", "", "line\nbreak", "--json", SECRET];
    const script = 'printf "[%s]" "$@"; cat; echo oops >&2; exit 7';
    expect(await exec("worker", ["sh", "-c", script, "-", ...words], "input\r\n\0")).toMatchObject({
      code: 7,
      stdout: `${words.map((word) => `[${word}]`).join("")}input\r\n\0`,
      stderr: "oops\n",
    });
    const command = ["sh", "-c", script, "-", ...words.slice(0, -1), "[redacted]"];
    expect(auditRecords(SLUG).slice(since)).toMatchObject([
      { operation: "exec", event: "started", service: "worker", server: "all-in-one", command },
      { event: "finished", exit_code: 7 },
    ]);
    expect(await onGuest(address, "journalctl --no-pager; ls /run/forge/exec | wc -l")).toMatch(
      new RegExp(`^(?![^]*${SECRET})[^]*\n0$`),
    );
  });

  it("has a command on record while it runs, and ends it in the container on Ctrl-C", async () => {
    const { child, shows } = inBackground("exec", "worker", "--", "sh", "-c", "echo begun; sleep 4321");
    await shows("begun");
    expect(auditRecords(SLUG).at(-1)).toMatchObject({ operation: "exec", event: "started" });
    child.process.kill("SIGINT");
    expect((await child.ended).code).toBe(130);
    expect(await onGuest(address, `docker top ${WORKER}`)).not.toContain("4321");
  });

  it("gives a command the terminal that it was typed in", async () => {
    const typed = [...HIVEFORGE, "exec", "--lab", SLUG, "worker", "--", "sh"].join(" ");
    const terminal = start(["script", "-qec", `stty rows 31 cols 99; ${typed}`, "/dev/null"], { env: hostEnv() });
    onTestFinished(() => terminal.stop());
    let screen = "";
    terminal.process.stdout!.on("data", (text) => (screen += text));
    const typeAfter = async (seen: string, keys: string) => {
      await waitFor(seen, 60, () => screen.includes(seen));
      terminal.process.stdin!.write(keys);
    };
    await typeAfter(" # ", "sh -c 'until stty size | grep 99; do sleep 1; done; exec sleep 999'\r");
    await typeAfter("31 99", "\x03");
    await typeAfter("^C", "exit 5\r");
    expect((await terminal.ended).code).toBe(5);
  });

  it("prints the services' logs, without secrets or control characters", async () => {
    const since = new Date().toISOString();
    await say(`key ${SECRET} \\033]0;title\\007\\033[2Jclean\\rforged\\n${"x".repeat(16_380)}${SECRET}\\n`);
    const lines = (await logs("worker", "--since", since, "--json")).trim().split("\n");
    expect(lines.map((line) => (JSON.parse(line) as LogLine).text)).toEqual([
      "key [redacted] clean",
      "forged",
      `${"x".repeat(16_380)}[redacted]`,
    ]);
    const all = await logs();
    for (const line of ["web | Starting version 1", "worker | ready", "registry | ", "caddy | "]) {
      expect(all).toContain(`Z ${line}`);
    }
    const times = all.match(/^\S+/gm)!;
    expect(times).toEqual([...times].sort());
    expect(await hiveforge(["logs", SLUG, "db"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("It has: web, worker, registry, caddy."),
    });
  });

  it("keeps credentials out of Caddy's logs on the server, also for a request that fails", async () => {
    const headers = ["Authorization: Bearer hush", "Cookie: s=hush", "X-Api-Key: hush", "Referer: https://a/?t=hush"];
    const ask = (path: string) =>
      fromPeer("-4", ...headers.flatMap((each) => ["-H", each]), `https://${DOMAIN}${path}`);
    await ask("/page?token=hush");
    await ask("/reset_password/hush");
    // The app drops the connection when this is no number.
    await ask("/broken?seconds=hush");
    const shown = await logs("caddy", "--since", "5m");
    expect(shown).toContain(`203.0.113.7 GET ${DOMAIN}/page?[redacted] 200`);
    expect(shown).toContain(`GET ${DOMAIN}/broken?[redacted] 502`);
    const kept = await onGuest(address, "cat /var/log/caddy/*; journalctl -u caddy --no-pager");
    expect(kept).toMatch(/"http\.log\.error[^\n]*\/broken/);
    expect(kept).not.toContain("hush");
  });

  it("counts wrong registry logins for fail2ban, but not the app's, and keeps the app's requests out of the journal", async () => {
    for (const host of [DOMAIN, DOMAIN.toUpperCase()]) {
      await fromPeer("-u", "a:b", "-H", `Host: ${host}`, `https://${DOMAIN}/v2/?status=401&try=[1-3]`);
    }
    await fromPeer("-u", "a:b", "-H", `Host: REGISTRY.${DOMAIN}:443`, `https://registry.${DOMAIN}/v2/`);
    const failures = async () =>
      /Total failed:\s+(\d+)/.exec(await onGuest(address, "fail2ban-client status forge-registry"))![1];
    await waitFor("the wrong login to be counted", 60, async () => (await failures()) !== "0");
    expect(await failures()).toBe("1");
    expect(await onGuest(address, `journalctl -u caddy -o cat | grep -c '"status":401'`)).toBe("4");
  });

  it("follows the logs through a restart and a rotation, until Ctrl-C", { tags: ["full"] }, async () => {
    const { child, printed, shows } = inBackground("logs", "-f", "--tail", "1");
    await shows("worker | ");
    await say("first\\n");
    await shows("worker | first");
    await onGuest(address, `docker restart ${WORKER}`);
    await shows("worker | ready");
    // Caddy itself rotates the file, once these long lines have filled it.
    await fromPeer("-o", "/dev/null", `https://${DOMAIN}/${"a".repeat(60_000)}[1-180]`);
    await fromPeer(`https://${DOMAIN}/last`);
    await shows("/last 200");
    child.process.kill("SIGINT");
    expect((await child.ended).code).toBe(0);
    expect(printed().match(/worker \| first/g)).toHaveLength(1);
    expect(await onGuest(address, "ls /var/log/caddy")).toMatch(/^access-\S+\.log\.gz\naccess\.log$/);
    expect(await logs("caddy", "--since", "1h")).toContain("/page?[redacted] 200");
    await waitFor("the readers to end", 30, async () => {
      return (await onGuest(address, "pgrep -fc 'docker logs|journalctl' || :")) === "0";
    });
  });

  it("fails no request during a backup, which leaves nothing on the server", async () => {
    const traffic = await startTraffic(DOMAIN);
    const { result } = await hiveforgeJson<BackupResult>(["backup", SLUG, "--repo", scratch()]);
    expect(await traffic.stop()).toMatchObject(FLAWLESS);
    expect(result.holds).toMatchObject([{ service: "app" }, { service: "registry" }]);
    expect(await leftBehind(address)).toBe("");
  });

  it("gives its logs and runs a command for the library", async () => {
    const program = `
      const { execInTenant, tenantLogs } = require(${JSON.stringify(join(CHECKOUT, "dist", "library.js"))});
      (async () => {
        console.log(await execInTenant("${SLUG}", "worker", ["sh", "-c", "echo from code >/proc/1/fd/1; exit 3"]));
        for await (const { service, text } of tenantLogs("${SLUG}", { service: "worker", tail: 1, follow: true })) {
          console.log(service, text);
          break;
        }
      })();`;
    expect(await run([process.execPath, "-e", program])).toMatchObject({
      code: 0,
      stdout: "{ server: 'all-in-one', exitCode: 3 }\nworker from code\n",
    });
  });

  it("shows a notice in the place of the stopped app while it is suspended", async () => {
    const ask = async () => (await fromPeer("-w", " %{http_code}", `https://${DOMAIN}/`)).stdout;
    const running = () => onGuest(address, "docker ps -q --filter label=com.docker.compose.project=forge-app | wc -l");
    expect(await hiveforgeJson(["suspend", SLUG])).toMatchObject({ code: 0, result: { status: "SUSPENDED" } });
    expect([await ask(), await running()]).toEqual(["This site is temporarily unavailable. 503", "0"]);
    expect(await hiveforgeJson(["resume", SLUG])).toMatchObject({ code: 0, result: { status: "ACTIVE" } });
    expect([await ask(), await running()]).toEqual([expect.stringMatching(/ 200$/), "2"]);
  });

  it(
    "runs the pro tier's CTFd on MariaDB and Redis, with its set-up closed and an admin",
    { tags: ["full"] },
    async () => {
      await healthy({
        name: SLUG,
        app: (readSpecFile(join(CHECKOUT, "examples/tiers/pro.yaml")) as { app: object }).app,
      });
      const { user, password, url } = (await hiveforgeJson<Credentials>(["credentials", SLUG])).result.app!;
      const redirect = async (...args: string[]) => (await fromPeer("-w", "%{redirect_url}", ...args)).stdout;
      expect(await redirect(`https://${DOMAIN}/setup`)).toBe(`https://${DOMAIN}/`);
      expect(await redirect("-d", `name=${user}`, "--data-urlencode", `password=${password}`, url)).toContain(
        "/challenges",
      );

      // The lab's CTFd has no database driver, so its settings are tried with other clients.
      const [database, cache] = (await exec("app", ["sh", "-c", "echo $DATABASE_URL $REDIS_URL"])).stdout
        .trim()
        .split(" ")
        .map((each) => new URL(each)) as [URL, URL];
      const mariadb = (...login: string[]) =>
        exec("db", ["mariadb", "-N", `-h${database.host}`, ...login, "-e", "SELECT @@character_set_database"]);
      const login = [`-u${database.username}`, `-p${database.password}`, database.pathname.slice(1)];
      expect(await mariadb(...login)).toMatchObject({ code: 0, stdout: "utf8mb4\n" });
      expect((await mariadb("-uroot")).stderr).toContain("Access denied");
      expect((await exec("app", ["nc", "-w2", database.host, "3306"])).stdout).toContain("MariaDB");
      expect((await exec("app", ["nc", cache.hostname, cache.port], "PING\r\nQUIT\r\n")).stdout).toContain("+PONG");
    },
  );
});
