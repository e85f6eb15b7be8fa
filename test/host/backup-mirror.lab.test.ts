// The copy that a backup makes of data in use, on this machine's own file system: from the server's program, through the
// operator's spool, to what GNU tar unpacks.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { Duplex } from "node:stream";
import { buffer, text } from "node:stream/consumers";
import { describe, expect, it, onTestFinished } from "vitest";
import { start } from "../../core/process";
import { shellText } from "../../host/shell";
import { type RemoteCopy, withRemoteCopy } from "../../tenants/backup/remote-copy";
import { Spool } from "../../tenants/backup/spool";

const PRELUDE = `
import json, mmap, os, random, subprocess, sys
from pathlib import Path
import archive, blocks, channel, mirror, snapshot, spool, writers
blocks.CHUNK, mirror.CLOCK_TICK_NS = 4 * blocks.BLOCK, 0
if ROOM:
    spool.room_on, spool.room_in_memory = lambda folder: 0, lambda: ROOM
def sh(script): subprocess.run(["sh", "-ec", script], cwd="source", check=True)
def answer(value): Path("answer").write_text(json.dumps(value))
answer(None)
wire = channel.Channel(0, 1)
store = spool.Spool(["."], wire)
copy = mirror.Mirror(os.path.abspath("source"), store)
def update(mapped=()):
    subprocess.run(["sleep", "0.02"])
    end = store.end
    copy.update(set(mapped))
    return store.end - end
`;

const LISTING = `
import hashlib, json, os, stat, sys
top, inodes = sys.argv[1], {}
def describe(path):
    info = os.lstat(path)
    content = stat.S_ISREG(info.st_mode) and info.st_size < 1e9 and hashlib.sha256(open(path, "rb").read()).hexdigest()
    first, link = inodes.setdefault(info.st_ino, path[len(top):]), os.path.islink(path) and os.readlink(path)
    xattrs = {name: os.getxattr(path, name).hex() for name in os.listxattr(path, follow_symlinks=False) if name[:5] == "user."}
    size = stat.S_ISREG(info.st_mode) and info.st_size
    return path[len(top):], info.st_mode, info.st_uid, info.st_gid, str(info.st_mtime_ns), size, content, first, link, xattrs
print(json.dumps([describe(path) for path in sorted([top] + [f"{at}/{name}" for at, a, b in os.walk(top) for name in a + b])]))`;

/**
 * Runs a script that updates `copy`, and expects its archive to unpack to what the source is in the end.
 * @param room What the server can keep, in bytes. @default what this machine's disk has
 */
async function mirrored(script: string, room = 0, fetch = (copy: RemoteCopy) => buffer(copy.archive(0))) {
  // Unlike /tmp, it is on a disk.
  const cwd = mkdtempSync("/var/tmp/hiveforge-mirror-");
  const sh = (line: string, ...args: string[]) =>
    execFileSync("sh", ["-ec", line, "-", ...args], { cwd, encoding: "utf8" });
  onTestFinished(() => {
    sh("chmod -R u+w .");
    rmSync(cwd, { recursive: true });
  });
  mkdirSync(join(cwd, "source"));
  const env = { PATH: process.env.PATH, PYTHONPATH: resolve(__dirname, "../../host/backup/program") };
  const code = `ROOM = ${room}${PRELUDE}${script}\narchive.serve([copy], wire)`;
  const serve = async (wire: (data: Duplex) => void, signal: AbortSignal) => {
    const child = start(["python3", "-Bc", code], { cwd, env, signal });
    wire(Duplex.from({ readable: child.process.stdout!, writable: child.process.stdin! }).on("error", () => {}));
    const [errors, exit] = await Promise.all([text(child.process.stderr!), child.ended]);
    if (exit.code !== 0) throw new Error(errors);
  };
  await withRemoteCopy(serve, new Spool({ HIVEFORGE_HOME: cwd }, "web"), async (copy) => {
    await copy.made();
    writeFileSync(join(cwd, "archive"), await fetch(copy));
  });
  const unpack = "tar --numeric-owner --xattrs --xattrs-include='*' --warning=no-timestamp -xpf archive 2>&1";
  expect(sh(unpack)).toBe("");
  const [source, copy] = ["source", "data"].map((top) => JSON.parse(sh('python3 -c "$1" "$2"', LISTING, top)));
  expect(copy).toEqual(source);
  return { sh, entries: copy.length, answer: JSON.parse(readFileSync(join(cwd, "answer"), "utf8")) };
}

const onLinux = describe.skipIf(process.platform !== "linux");

onLinux.each([
  ["with room", 0],
  ["with room for some of it", 300_000],
  ["with no room", 1],
])("a mirror on a server %s", (_, room) => {
  it("follows renames, links, modes and changes of kind, and never follows a link", async () => {
    const script = `
sh("mkdir a b gone; echo 1 >a/f; ln a/f b/hard; echo 2 >gone/f; echo 3 >file; ln -s a soft; mkfifo pipe; echo 4 >same; echo 5 >$(printf 'x\\\\377')")
update()
sh("mv a c; rm -r gone file soft; mkdir file; ln -s /etc gone; echo 6 >soft; chmod 4711 b/hard; chmod 500 b")
sh("touch -r same time; echo 7 >same; touch -r time same")
update()`;
    expect((await mirrored(script, room)).entries).toBe(12);
  });

  it("ends equal to files that were written, zeroed, cut and replaced at random, also during its updates", async () => {
    const script = `
random.seed(1)
def change():
    path = f"source/{random.randrange(8)}"
    file = os.open(path, os.O_RDWR | os.O_CREAT)
    kind, at, length = random.randrange(8), random.randrange(600_000), random.randrange(random.choice([5000, 200_000]))
    if kind == 0: os.replace(path, f"source/{random.randrange(8)}")
    elif kind < 3: os.ftruncate(file, at)
    else: os.pwrite(file, bytes(length) if kind < 5 else random.randbytes(length), at)
    os.close(file)
blocks.pool, append = blocks.ThreadPoolExecutor(1), store.append
for round in range(20):
    store.append = (lambda data: change() or append(data)) if round < 19 else append
    mirror.BUSY_NS = random.choice([0, 10**12])
    for _ in range(5): change()
    update()
answer(store.passed_on > 0)`;
    const { entries, answer } = await mirrored(script, room);
    expect([entries > 4, answer]).toEqual([true, room > 0]);
  });
});

onLinux("a mirror", () => {
  it("stores only the pages that have changed, and leaves holes alone", async () => {
    const { answer, sh } = await mirrored(`
sh("head -c 3000000 /dev/urandom >large; truncate -s 100G sparse")
stored = [update(), update()]
sh("echo x | dd of=large bs=1 seek=1000000 conv=notrunc status=none; mv large moved")
answer([*stored, update()])`);
    expect([answer, sh("stat -c %b data/sparse")]).toEqual([[3_000_000, 0, 4096], "0\n"]);
  });

  it("sees a write through memory, which gives the file no new time", () =>
    mirrored(`
file = open("source/mapped", "w+b")
file.truncate(4096)
memory, inodes = mmap.mmap(file.fileno(), 0), [os.fstat(file.fileno()).st_ino]
memory[:3] = b"old"
update(inodes)
memory[:3] = b"new"
memory.close()
update()`));

  it("gives the entries that GNU tar would, also where they outgrow a plain header", async () => {
    const { sh } = await mirrored(`
sh("""long=$(printf 'é%.0s' $(seq 90)); mkdir $long; echo 1 >$long/$long; ln $long/$long $long/z$long; ln -s $long/$long soft
truncate -s 1M $long/holes; echo 2 >>$long/holes; : >empty; touch -d '1960-01-01 00:00:00.25' early; touch -d 2300-01-01 late
[ $(id -u) != 0 ] || { chown 3000000:4000000000 empty; }""")
for length in range(60, 80): os.setxattr("source/empty", f"user.a=%{length}", bytes(range(256))[-length:] + b"\\0\\n")
update()`);
    const pack = `${shellText("backup-copy")} fact() { :; }; work=.; pack source 7>packed`;
    const list = (file: string) => sh(`tar --numeric-owner --xattrs --full-time -tvvf ${file}`);
    sh('bash -ec "$1"', pack);
    expect(list("archive")).toBe(list("packed"));
  });

  it("may be a single file", () => mirrored('os.rmdir("source"); Path("source").write_text("x"); update()'));

  it("is sent again from its start if an archive was left unfinished", () =>
    mirrored('sh("head -c 9000000 /dev/urandom >large"); update()', 0, async (copy) => {
      const unfinished = copy.archive(0);
      await unfinished.next();
      await unfinished.return(undefined);
      return buffer(copy.archive(0));
    }));
});

onLinux("a snapshot on a server with room for 500 kB", () => {
  /** The app writes the next of `bursts` just before each freeze. Answers what happened, in order. */
  const taking = (bursts: number[]) => `
events, bursts = [], iter(${JSON.stringify(bursts)})
def freeze(_):
    sh(f"head -c {next(bursts)} /dev/urandom >>large")
    events.append("freeze")
def send(*frame, real=wire.send):
    if events[-1:] != ["send"]: events.append("send")
    real(*frame)
wire.send, snapshot.freeze, snapshot.thaw = send, freeze, lambda: events.append("thaw")
snapshot.writers_of = writers.writers_of = lambda _: []
sh("head -c 2000000 /dev/urandom >large")
taken = snapshot.Snapshot([os.path.abspath("source")], store, print)
taken.take()
copy = taken.mirrors[0]
answer(events)`;

  it("sends nothing while the app is frozen", async () => {
    expect((await mirrored(taking([100_000]), 500_000)).answer).toEqual(["send", "freeze", "thaw"]);
  });

  it("thaws the app to send changes that it cannot keep, and freezes it again", async () => {
    const { answer } = await mirrored(taking([700_000, 1000]), 500_000);
    expect(answer).toEqual(["send", "freeze", "thaw", "send", "freeze", "thaw"]);
  });

  it("fails if that keeps happening", () =>
    expect(mirrored(taking([700_000, 700_000, 700_000]), 500_000)).rejects.toThrow(/faster than it can be sent/));

  it("fails before any freeze if the operator has no room either", () =>
    expect(mirrored(`snapshot.size_of = lambda _: 2**52${taking([])}`, 500_000)).rejects.toThrow(
      /web has no room.*neither has this machine: \S+spool needs \d+ MiB free.*Free some space/,
    ));
});

onLinux("the operator's side", () => {
  const STORED = 'wire.send_bytes(channel.STORE, b"12345678"); wire.send(channel.READY); wire.send(channel.BEGIN);';
  it.for([
    [`${STORED} wire.send(channel.RANGE, 5, 4)`, "a range of data that it never sent"],
    [`${STORED} wire.send(channel.RANGE, 1, 2**64 - 1)`, "a range of data that it never sent"],
    [`${STORED} wire.send(channel.RANGE, 8, 0); wire.end_archive(9)`, "an archive that is not whole"],
    ["wire.send(channel.STORE, 2**40)", "something other than its data"],
    ['wire.frames.write(b"Welcome to this server")', "something other than its data"],
  ])("refuses %s", ([script, refusal]) => expect(mirrored(script!)).rejects.toThrow(refusal));

  it.for([
    ["in an archive", 0],
    ["that a server with no room had passed on", 1],
  ] as const)("fails if one bit changes on the way, of data %s", async ([, room]) => {
    const script = `
class Damaging:
    flush = wire.frames.flush
    def write(self, data, real=wire.frames.write): real(data.replace(b"intact", b"intacu", 1))
wire.frames = Damaging()
sh("echo intact >file"); update()`;
    await expect(mirrored(script, room)).rejects.toThrow("What arrived of the data is not what the server sent.");
  });

  it("fails if its own disk gives back other bytes", async () => {
    const script = `
sh("head -c 99999 /dev/urandom >file"); update(); wire.ask_for_room(0)
(kept,) = [each for each in Path(f"/proc/{os.getppid()}/fd").iterdir() if f"{os.getcwd()}/spool/" in os.path.realpath(each)]
os.pwrite(os.open(kept, os.O_WRONLY), bytes(8), 70000)`;
    await expect(mirrored(script, 1)).rejects.toThrow("has lost data that was just written to it");
  });

  it("keeps its spool under no name, and encrypted", async () => {
    const script = `
sh("yes in the clear | head -c 99999 >file"); update(); wire.ask_for_room(0)
files = [each for each in Path(f"/proc/{os.getppid()}/fd").iterdir() if f"{os.getcwd()}/spool/" in os.path.realpath(each)]
answer([os.listdir("spool"), [(each.stat().st_size == store.end, b"clear" in each.read_bytes()) for each in files]])`;
    expect((await mirrored(script, 1)).answer).toEqual([[], [[true, false]]]);
  });
});

// No guest of the lab can have it, so these are plain files where the kernel's would be.
onLinux("with cgroup v1", () => {
  it("a container is frozen, and thawed by the program or else by the server", async () => {
    const { answer, sh } = await mirrored(`
writers.CGROUPS, writers.FROZEN, text_of = Path("cgroup").absolute(), Path("run/forge/frozen"), writers.text_of
state = Path("cgroup/freezer/docker/c0ffee/freezer.state")
for each in (state.parent, writers.FROZEN.parent, Path("var/lib/forge/hold")): each.mkdir(parents=True)
state.write_text("THAWED\\n")
groups = "8:cpu,cpuacct:/other/c0ffee\\n7:freezer:/docker/c0ffee\\n0::/system.slice/docker-c0ffee.scope\\n"
writers.text_of = lambda path: groups if path == Path("/proc/7/cgroup") else text_of(path)
app = [writers.Writer({"Id": "c0ffee", "Name": "/app", "Config": {}, "State": {"StartedAt": "", "Pid": 7}})]
seen = []
for act in (lambda: writers.freeze(app), writers.thaw, lambda: state.write_text("THAWED\\n") and writers.freeze(app)):
    act()
    seen.append(state.read_text())
answer(seen); update()`);
    expect(answer).toEqual(["FROZEN", "THAWED", "FROZEN"]);
    const resume = 'FORGE_ROOT=$PWD bash -c "$1"; cat cgroup/freezer/docker/c0ffee/freezer.state';
    expect(sh(resume, shellText("backup-resume"))).toBe("THAWED\n");
  });
});
