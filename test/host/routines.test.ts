import { describe, it } from "vitest";
import { planPhase } from "../../host/phases";
import { shellText } from "../../host/shell";
import { run } from "../../host/steps";
import { EXISTING, planOf } from "./plans";
import { standIn, ufwRules } from "./stand-in";

describe.skipIf(process.platform !== "linux").concurrent("on a stand-in for a server", () => {
  it("the container guard follows ufw's rules in order, with their destinations", async ({ expect }) => {
    const server = standIn(
      ufwRules(
        "deny_log tcp any * any 10.0.0.1 in",
        "allow udp 53 10.0.0.2 7,9 * in_eth1",
        "deny tcp 25 * any * out",
        "allow tcp 80 * any * in comment=666f726765",
      ),
    );
    const rules = (await server.bash(shellText("installed/container-guard"), "iptables")).split("\n");
    expect(rules.filter((rule) => rule.includes("DNAT")).map((rule) => rule.replace(/-m .* DNAT /, ""))).toEqual([
      "-s 10.0.0.1 -p tcp --ctorigdstport 1:65535 -o docker0 -j DROP",
      "-s 10.0.0.1 -p tcp --ctorigdstport 1:65535 -o br-+ -j DROP",
      "-s 0.0.0.0/0 -i eth1 -p udp --ctorigdstport 53 --ctorigdst 10.0.0.2 --ctorigsrcport 7 -j RETURN",
      "-s 0.0.0.0/0 -i eth1 -p udp --ctorigdstport 53 --ctorigdst 10.0.0.2 --ctorigsrcport 9 -j RETURN",
      "-s 0.0.0.0/0 -p tcp --ctorigdstport 80 -j RETURN",
    ]);
  });

  it("sysctl reaches every interface, and keeps a stricter ptrace_scope past the next boot", async ({ expect }) => {
    const [scope, redirects] = [
      "/proc/sys/kernel/yama/ptrace_scope",
      "/proc/sys/net/ipv6/conf/eth0.5/accept_redirects",
    ];
    const server = standIn({
      [scope]: "3\n",
      [redirects]: "1\n",
      "/etc/ufw/sysctl.conf": "net/ipv4/conf/eth0/send_redirects=1\n",
    });
    const steps = planPhase("hardening", planOf()).steps.filter(({ id }) => id.includes("sysctl"));
    expect((await server.send(steps)).map(({ status }) => status)).toEqual(["changed", "changed"]);
    expect([server.read(scope), server.read(redirects)]).toEqual(["3\n", "0\n"]);
    expect(server.read("/etc/sysctl.d/99-forge.conf")).toContain("ptrace_scope=3\n");
    expect(server.read("/etc/ufw/sysctl.conf")).toMatch(/^# /);
    expect((await server.send(steps, "", "check")).map(({ status }) => status)).toEqual(["ok", "ok"]);
  });

  it("an owner's kernel settings stay, and so does a module that was once in use", async ({ expect }) => {
    const server = standIn({
      "/etc/sysctl.d/own.conf":
        "#fs.suid_dumpable=1\r\n -fs/protected_regular = 0\r\nnet.ipv4.tcp_syncookies=0\r\n\tkernel.dmesg_restrict\t=0",
      "/proc/modules": "sctp 1 0 - Live\ntipc_diag 1 0 - Live\n",
      "/etc/modules-load.d/own.conf": "# dccp\r\nrds\r\n",
    });
    const { steps } = planPhase("hardening", planOf({ servers: [{ ssh: EXISTING }] }));
    const files = steps.filter(({ id }) => /^file .*(sysctl|modprobe)/.test(id));
    await server.send(files);
    const kernel = server.read("/etc/sysctl.d/99-forge.conf");
    expect(kernel).toMatch(/tcp_syncookies=1[^]*suid_dumpable=0/);
    expect(kernel).not.toMatch(/protected_regular|dmesg_restrict|sysrq/);
    expect(server.read("/etc/modprobe.d/forge.conf").match(/(?<=^install )\w+/gm)).toEqual(["dccp", "tipc"]);
    await server.bash(": >proc/modules");
    expect((await server.send(files, "", "check")).map(({ status }) => status)).toEqual(["ok", "ok"]);
  });

  it("first boot moves a socket-activated sshd before the firewall closes its port", async ({ expect }) => {
    const programs = 'systemctl() { echo "$*"; }; ufw() { echo "$*"; }; xargs() { [[ $1 == ufw ]]; }';
    const script = `${programs}; extra_packages() { :; }; install() { :; }\n${shellText("installed/first-boot")}`;
    expect(await standIn().bash(script, "harden", "", "2222/tcp")).toMatch(/restart ssh.socket[^]*--force enable/);
  });

  it("first boot turns the firewall on and goes no further if apt fails", async ({ expect }) => {
    const programs =
      'systemctl() { :; }; ufw() { echo "$*"; }; xargs() { [[ $1 == ufw ]]; }; trap \'echo "exit $?"\' EXIT';
    const script = `${programs}; extra_packages() { :; }; install() { :; }\n${shellText("installed/first-boot")}`;
    expect(await standIn().bash(script, "harden", "", "22/tcp")).toMatch(/incoming\n+--force enable\nexit 1\n$/);
  });

  it.for([
    ["0 to remove and 0 not upgraded.", true],
    ["0 to remove and 10 not upgraded.", false],
  ] as const)("first boot takes %j to say that all is upgraded: %s", async ([summary, isNoted], { expect }) => {
    const programs = `systemctl() { :; }; ufw() { :; }; xargs() { echo '${summary}'; }; install() { echo "$*"; }`;
    const script = `${programs}; extra_packages() { :; }\n${shellText("installed/first-boot")}`;
    expect((await standIn().bash(script, "harden", "")).includes("/run/forge/upgraded")).toBe(isNoted);
  });

  it("an image whose name has an unknown variable is refused with the fix", async ({ expect }) => {
    const step = run("image", "app-images", "ensure_image", "registry.test/web:$HIDDEN", "registry.test", "elsewhere");
    expect(await standIn().send([step], "docker() { return 1; }")).toMatchObject([
      { status: "failed", output: expect.stringContaining("Set it in app.env") },
    ]);
  });

  it("apt's lists are fetched unless first boot has just done so, which counts once", async ({ expect }) => {
    const server = standIn({ "/run/forge/fresh-lists": "" });
    const steps = planPhase("system", planOf()).steps.slice(0, 1);
    const update = async () => (await server.send(steps, 'apt-get() { echo "${*: -1}"; }'))[0]?.output;
    expect([await update(), await update()]).toEqual(["First boot has just fetched every list.", "update"]);
  });

  it.for([
    ["nothing has changed since", "", 0],
    ["a package was installed since", "touch -d tomorrow var/lib/dpkg/status", 1],
    ["a pin was added since", "touch -d tomorrow etc/apt/preferences", 1],
    ["the lists are no longer first boot's", "rm run/forge/fresh-lists", 1],
    ["it left an upgrade", "rm run/forge/upgraded", 1],
  ] as const)("first boot's upgrade stands or is checked again: %s", async ([, change, simulations], { expect }) => {
    const before = ["asked", "/etc/apt/preferences", "/var/lib/apt/extended_states", "/var/lib/dpkg/status"];
    const paths = [...before, "/run/forge/fresh-lists", "/run/forge/upgraded"];
    const server = standIn(Object.fromEntries(paths.map((path) => [path, ""])));
    await server.bash(change);
    const steps = planPhase("system", planOf()).steps.filter(({ id }) => id.startsWith("apt-get"));
    const programs = `apt-get() { [[ $* != *--simulate* ]] || printf x >>"$FORGE_ROOT/asked"; }`;
    expect((await server.send(steps, programs)).map(({ status }) => status)).toEqual(["ok", "ok", "ok"]);
    expect(server.read("asked")).toHaveLength(simulations);
  });

  it("a head start on the images that cannot be had fails nothing", async ({ expect }) => {
    const steps = planPhase("ready", planOf()).steps.filter(({ id }) => id === "images");
    expect(await standIn().send(steps, "systemd-run() { return 1; }")).toMatchObject([{ status: "ok" }]);
  });

  it.for([
    ["", ["ok", "ok"], 1],
    ["Remv old", ["ok", "drifted"], 3],
    ["Inst new", ["drifted", "ok"], 3],
  ] as const)("a simulation of apt that shows %j gives %j", async ([line, statuses, simulations], { expect }) => {
    const server = standIn({ asked: "" });
    const steps = planPhase("system", planOf()).steps.filter(({ id }) => /upgrade|autoremove/.test(id));
    const programs = `apt-get() { printf x >>"$FORGE_ROOT/asked"; echo '${line}'; }`;
    expect((await server.send(steps, programs, "check")).map(({ status }) => status)).toEqual(statuses);
    expect(server.read("asked")).toHaveLength(simulations);
  });

  it.for([
    ["net/http: TLS handshake timeout", 2, "changed", 3],
    ["received unexpected HTTP status: 503 Service Unavailable", 1, "changed", 2],
    ["dial tcp: lookup registry.example: no such host", 9, "failed", 3],
    ["manifest for web:2 not found: manifest unknown", 9, "failed", 1],
  ] as const)("Compose meets %j %i times: %s after %i tries", async ([error, times, status, tries], { expect }) => {
    const server = standIn({ tries: "" });
    const programs = `timeout() { :; }; sleep() { command sleep 0.02; }; docker() {
      [[ $* == *' up '* ]] || return 0
      printf x >>"$FORGE_ROOT/tries"
      (($(wc -c <"$FORGE_ROOT/tries") > ${times})) || { echo '${error}' >&2; return 1; }; }`;
    const [result] = await server.send([run("up", "compose", "ensure_project", "app", "/", "web")], programs);
    expect(result).toMatchObject({ status, output: expect.stringContaining(error) });
    expect(server.read("tries")).toHaveLength(tries);
  });
});
