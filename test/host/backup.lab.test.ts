import { execFileSync, spawnSync } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import * as phases from "../../host/backup/phases";
import { type Place, readSurvey, surveyPhase, withDigests } from "../../host/backup/places";
import { renderScript } from "../../host/render";
import { parseReport } from "../../host/report";
import { shellText } from "../../host/shell";
import type { Phase } from "../../host/steps";
import { folder, write } from "../spec/helpers";
import { planOf } from "./plans";

const STAMP = "5eed";
const { spec, server } = planOf();

describe("the survey", () => {
  const survey = (mounts: object[], volumes: object[] = [], more = {}) =>
    readSurvey(spec, server, {
      "container:1": JSON.stringify({ name: "web-1", mounts }),
      ...Object.fromEntries(volumes.map((volume, index) => [`volume:${index}`, JSON.stringify(volume)])),
      ...more,
    });
  const appNames = ({ places }: { places: Place[] }) =>
    places.filter(({ kind }) => kind === "app").map(({ name }) => name);

  it("knows an anonymous volume by where it is mounted, and leaves out one that lies elsewhere", () => {
    const random = "a".repeat(64);
    const found = survey(
      [{ type: "volume", volume: random, target: "/cache" }],
      [random, "forge-app_db", "nfs"].map((name) => ({ name, path: `/v/${name}`, isPlain: name !== "nfs" })),
    );
    expect(appNames(found)).toEqual(["volume web-1:/cache", "volume forge-app_db"]);
    expect(found.leftOut).toMatchObject([{ name: "volume nfs" }]);
  });

  it("takes the outermost bind mounts under the app's folder, and names the others", () => {
    const sources = ["app/data/", "app/data/sub", "app/data2", "app-other"].map((path) => `/opt/forge/${path}`);
    const found = survey(sources.map((source) => ({ type: "bind", source })));
    expect(appNames(found)).toEqual(["bind mount ./data", "bind mount ./data2"]);
    expect(found.leftOut).toMatchObject([{ name: "bind mount /opt/forge/app-other" }]);
  });

  it("has a restore leave the read-only files that travel with the compose file, and no data", () => {
    const volumes = ["./site.conf:/a:ro", "./seeded:/b", "./by-hand:/c:ro"];
    const compose = { services: { web: { image: "nginx", ports: ["8000:80"], volumes } } };
    const { spec, server } = planOf({ app: { compose, files: { "site.conf": "x", "seeded/file": "y" } } });
    const mounts = volumes.map((each) => ({
      type: "bind",
      source: `/opt/forge/app/${/[\w-][^:]*/.exec(each)}`,
      isReadOnly: each.endsWith(":ro"),
    }));
    const { places } = readSurvey(spec, server, { "container:1": JSON.stringify({ name: "web-1", mounts }) });
    const { steps } = phases.swapPhase(
      STAMP,
      places.filter(({ kind }) => kind === "app"),
    );
    expect(steps.filter(({ routine }) => routine === "keep_live_files")).toMatchObject([
      { args: [STAMP, "/opt/forge/app/site.conf", ""] },
    ]);
    const travelled = places.flatMap((place) => withDigests(spec, place).travelled ?? []);
    expect(travelled).toEqual([{ "/file": "a1fce4363854ff888cff4b8e7875d600c2682390412a8cf79b37d0b11148b0fa" }]);
  });

  it("tells what the server lacks", () => {
    expect(survey([], [], { "missing:vpn": "" }).missing).toMatchObject([{ name: "VPN key" }]);
    expect(readSurvey(spec, server, {}).unseen).toMatchObject([{ name: expect.stringContaining("of the app") }]);
    expect(survey([]).unseen).toMatchObject([{ name: "bind mounts and anonymous volumes of app" }]);
    expect(survey([], [], { "container:2": JSON.stringify({ name: "app-1", mounts: [] }) }).unseen).toEqual([]);
  });
});

describe.skipIf(process.platform !== "linux")("on a server", () => {
  function scratch() {
    const root = mkdtempSync(join(folder, "root-"));
    const env = { FORGE_ROOT: root, PATH: process.env.PATH };
    const hold = join(root, "var/lib/forge/hold");
    for (const path of [join(root, "run"), hold]) mkdirSync(path, { recursive: true });
    for (const name of [STAMP, "units"]) writeFileSync(join(hold, name), "");
    const shell = (script: string) => execFileSync("sh", ["-ec", script], { cwd: root, encoding: "utf8" });
    const send = (phase: Phase, data = Buffer.alloc(0)) => {
      const input = Buffer.concat([Buffer.from(phases.streamingInput(phase)), data]);
      const { stdout, stderr } = spawnSync("bash", ["-s"], { env, input, cwd: root });
      const steps = parseReport(`${stderr}`);
      return { data: stdout, steps, failure: steps.find(({ status }) => status === "failed")?.output };
    };
    const place = (name: string, kind: Place["kind"] = "vpn"): Place => ({ kind, name, path: join(root, name) });
    const unpack = (target: Place, archive: Buffer, sent = archive, bytes = archive.length) => {
      const sha256 = createHash("sha256").update(archive).digest("hex");
      expect(send(phases.stagePhase(STAMP, [target])).failure).toBeUndefined();
      return send(phases.unpackPhase(STAMP, target, { bytes, sha256 }), sent).failure;
    };
    const resume = () => execFileSync("bash", ["-c", shellText("backup-resume")], { env, stdio: "ignore" });
    return { root, shell, send, place, unpack, resume };
  }

  it("a folder comes back whole under another name, and the old one goes only when asked", () => {
    const { root, shell, send, place, unpack, resume } = scratch();
    shell(
      `mkdir -m 750 "it's a" live; cd "it's a"; echo x >'-a $b'; ln ./-a* hard; ln -s ./hard soft; chmod 4711 hard`,
    );
    writeFileSync(join(root, "it's a", "noise"), randomBytes(200_000));
    const listing = (path: string) => shell(`cd "${path}"; find . -printf '%p %m %n %l %T@\\n' | sort; cksum noise`);
    const { data, steps } = send(phases.packPhase(place("it's a")));
    expect(steps[0]!.facts.sha256).toBe(createHash("sha256").update(data).digest("hex"));

    const live = [place("live")];
    expect(unpack(live[0]!, data)).toBeUndefined();
    expect(readdirSync(join(root, "live"))).toEqual([]);
    const old = send(phases.swapPhase(STAMP, live)).steps[0]!.facts.old!;
    send(phases.commitPhase(STAMP, live));
    resume();
    expect(listing("live")).toBe(listing("it's a"));
    send(phases.tidyPhase(STAMP, live, "keep-old"));
    expect(existsSync(old)).toBe(true);
    send(phases.tidyPhase(STAMP, live, "drop-old"));
    expect(shell("ls -A")).toBe("it's a\nlive\nrun\nvar\n");
  });

  it("a swap that was not committed is undone, and none is made once the hold has ended", () => {
    const { shell, send, place, unpack, resume } = scratch();
    shell("echo backup >source; echo live >a; echo live >c");
    const { data } = send(phases.packPhase(place("source")));
    const places = ["a", "b", "c"].map((name) => place(name));
    for (const target of places.slice(0, 2)) unpack(target, data);
    expect(send(phases.swapPhase(STAMP, places)).failure).toContain("is gone");
    expect(shell("cat a b c")).toBe("backup\nbackup\nlive\n");
    resume();
    expect(send(phases.swapPhase(STAMP, places)).failure).toContain("lost touch");
    expect(shell("cat a c; test ! -e b")).toBe("live\nlive\n");
  });

  it("an archive that is altered or too large is refused, and is never read as commands", () => {
    const { root, shell, send, place, unpack } = scratch();
    shell("echo precious >source");
    const { data } = send(phases.packPhase(place("source")));
    const altered = Buffer.from(data.toString("latin1").replace("precious", "specious"), "latin1");
    expect(unpack(place("source"), data, altered)).toContain("not what was backed up");
    expect(unpack(place("source"), data, data, 2 ** 52)).toContain("Make room");
    send(phases.stagePhase(STAMP, [place("source")]), Buffer.from("touch ran\n"));
    expect([existsSync(join(root, "ran")), readFileSync(join(root, "source"), "utf8")]).toEqual([false, "precious\n"]);
  });

  const certificate = (path: string) =>
    `mkdir -p "$(dirname ${path})"; openssl req -x509 -newkey ed25519 -nodes -subj /CN=x -keyout key -out ${path} 2>&1`;

  it("the tenant that was backed up keeps its own valid certificates, and gets those that it lacks", () => {
    const { shell, send, place, unpack } = scratch();
    shell(["backup/live/forge-wildcard/cert.pem", "live/live/forge-wildcard/cert.pem"].map(certificate).join(";"));
    const [own, backups] = ["live", "backup"].map((store) => shell(`cat ${store}/live/forge-wildcard/cert.pem`));
    const live = place("live", "wildcard");
    const { data } = send(phases.packPhase(place("backup", "wildcard")));
    const restored = () => {
      unpack(live, data);
      expect(send(phases.swapPhase(STAMP, [live], { keepsCertificates: true })).failure).toBeUndefined();
      return shell("cat live/live/forge-wildcard/cert.pem; rm -r live/live .live.forge-*");
    };
    expect([restored(), restored()]).toEqual([own, backups]);
  });

  it("the server that was backed up keeps a VPN key that it has replaced, and gets back one that it has lost", () => {
    const { shell, send, place, unpack } = scratch();
    shell("echo old >source; echo new >replaced");
    const places = [place("replaced"), place("lost")];
    for (const target of places) unpack(target, send(phases.packPhase(place("source"))).data);
    expect(send(phases.swapPhase(STAMP, places, { keepsVpnKey: true })).failure).toBeUndefined();
    expect(shell("cat replaced lost")).toBe("new\nold\n");
  });

  it("the app's own folder comes back without the secrets that it had", () => {
    const { root, shell, send, place, unpack } = scratch();
    shell("mkdir backup live; for side in backup live; do echo $side | tee $side/.env $side/data; done");
    unpack(place("live"), send(phases.packPhase(place("backup"))).data);
    const phase = phases.swapPhase(STAMP, [{ kind: "app", name: "bind mount .", path: "/opt/forge/app" }]);
    const steps = JSON.parse(JSON.stringify(phase.steps.slice(1)).replaceAll("/opt/forge/app", join(root, "live")));
    expect(send({ ...phase, steps }).failure).toBeUndefined();
    expect(shell("cat live/.env live/data")).toBe("live\nbackup\n");
  });

  describe("CTFd's admins", () => {
    const hash = (letter: string) => `$bcrypt-sha256$v=2,t=2b,r=12$${"s".repeat(22)}$${letter.repeat(31)}`;
    const NOTE = `1 ${hash("n")} ops@example.test`;
    const user = (id: number, name: string, type: string, letter: string, created = "2030") =>
      `INSERT INTO users VALUES (${id}, '${name}', '${name}@example.test', '${hash(letter)}', '${type}', 0, '${created}');`;
    const tokens = (...values: string[]) =>
      values.map((value) => `INSERT INTO tokens VALUES (${value[0]}, '${value}');`).join("");
    const SCHEMA = `CREATE TABLE users (id, name, email, password, type, banned, created); CREATE TABLE tokens (user_id, value);
      CREATE TABLE config (key, value); INSERT INTO config VALUES ('hiveforge_admin', '${NOTE}');`;
    const BACKUP =
      user(1, "admin", "admin", "a") +
      user(2, "helper", "admin", "b") +
      user(3, "player", "user", "c") +
      tokens("1-kept", "1-gone", "2-own", "3-own");
    const AS_BACKED_UP = [hash("a"), hash("b"), hash("c"), "1-kept", "1-gone", "2-own", "3-own", NOTE];
    const python = (code: string, ...args: string[]) =>
      execFileSync("python3", ["-c", `import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); ${code}`, ...args], {
        encoding: "utf8",
      });

    function restored(liveRows: string, isAdminRevoked: boolean) {
      const { root, shell, send, place, unpack } = scratch();
      shell("mkdir backup live");
      python("db.executescript(sys.argv[2])", join(root, "backup/ctfd.db"), SCHEMA + BACKUP);
      python("db.executescript(sys.argv[2])", join(root, "live/ctfd.db"), SCHEMA + liveRows);
      const live = { ...place("live", "app"), name: "volume forge-app_data" };
      unpack(live, send(phases.packPhase(place("backup"))).data);
      const phase = phases.swapPhase(STAMP, [live], { ctfd: { isAdminRevoked } });
      // The first step stops containers.
      expect(send({ ...phase, steps: phase.steps.slice(1) }).failure).toBeUndefined();
      const query = "SELECT password FROM users UNION ALL SELECT value FROM tokens UNION ALL SELECT value FROM config";
      return python("[print(value) for value, in db.execute(sys.argv[2])]", join(root, "live/ctfd.db"), query)
        .trimEnd()
        .split("\n");
    }

    it("lose the passwords and tokens that the live database has dropped, and gain none", () => {
      const live = user(1, "admin", "admin", "x") + user(4, "intruder", "admin", "y") + tokens("1-kept", "4-own");
      expect(restored(live, false)).toEqual([
        hash("."),
        hash("."),
        hash("c"),
        "1-kept",
        "3-own",
        "1  ops@example.test",
      ]);
    });

    it("are as they were if nothing was revoked, or a new server's database cannot tell", () => {
      expect(restored(BACKUP, false)).toEqual(AS_BACKED_UP);
      expect(restored(user(1, "admin", "admin", "x", "2031"), false)).toEqual(AS_BACKED_UP);
    });

    it("lose a rotated password on a new server too", () => {
      expect(restored("", true)).toEqual([hash("."), hash("b"), hash("c"), "2-own", "3-own", "1  ops@example.test"]);
    });
  });

  it.for([
    [1, "backup"],
    [0, "live"],
  ])("a wildcard with %i days left ends as the %s one, and other certificates stay", ([days, kept]) => {
    const { shell, send, place, unpack } = scratch();
    shell(`for store in backup live; do
      for name in forge-wildcard $store-own; do mkdir -p $store/live/$name; echo $store >$store/live/$name/origin; done
    done
    openssl req -new -newkey ed25519 -nodes -subj /CN=x -keyout key -out request 2>&1
    openssl x509 -req -in request -key key -days ${days} -out backup/live/forge-wildcard/cert.pem 2>&1`);
    const live = place("live", "wildcard");
    unpack(live, send(phases.packPhase(place("backup", "wildcard"))).data);
    expect(send(phases.swapPhase(STAMP, [live])).failure).toBeUndefined();
    expect(shell("ls live/live; cat live/live/forge-wildcard/origin")).toBe(`forge-wildcard\nlive-own\n${kept}\n`);
  });
});

it("the scripts of backup and restore pass ShellCheck", ({ skip }) => {
  if (spawnSync("shellcheck", ["--version"]).error && !process.env.CI) skip("shellcheck is not installed");
  const places = readSurvey(spec, server, {}).places;
  const all = [
    surveyPhase(spec, server),
    phases.holdPhase(STAMP),
    phases.snapshotPhase(STAMP, places),
    phases.swapPhase(STAMP, places),
  ];
  const whole = renderScript({ name: "all", secrets: [], steps: all.flatMap(({ steps }) => steps) }, "apply");
  const files = [write("backup.sh", whole), write("resume.sh", shellText("backup-resume"))];
  const { stdout, status } = spawnSync("shellcheck", ["--norc", ...files], { encoding: "utf8" });
  expect([stdout, status]).toEqual(["", 0]);
});
