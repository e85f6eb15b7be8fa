"""Prints what a server has, as one JSON object from the name of each thing to its state."""

import json
import os
import stat
import subprocess


def lines(*argv):
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()


def table(kind, *argv):
    pairs = (line.partition(" ") for line in lines(*argv))
    return {f"{kind} {name}": " ".join(rest.split()) for name, _, rest in pairs}


def describe(path):
    status = os.lstat(path)
    heading = f"{stat.filemode(status.st_mode)} {status.st_uid}:{status.st_gid}\n"
    if stat.S_ISLNK(status.st_mode):
        return heading + os.readlink(path)
    if not stat.S_ISREG(status.st_mode):
        return heading
    with open(path, encoding="latin-1") as file:
        return heading + file.read()


state = {
    **table("package", "dpkg-query", "-Wf", "${Package} ${Version} ${db:Status-Status}\n"),
    **table("unit", "systemctl", "list-unit-files", "--no-legend", "--state=enabled,masked"),
    **table("container", "docker", "ps", "--all", "--format", "{{.Names}} {{.Image}} {{.State}} {{.Ports}}"),
    **table("volume", "docker", "volume", "ls", "--filter", "name=forge", "--format", "{{.Name}} {{.Driver}}"),
    "firewall": "\n".join(lines("ufw", "status", "verbose")),
    "container guard": "\n".join(lines("iptables", "-S", "DOCKER-USER") + lines("iptables", "-S", "FORGE-GUARD")),
    "sshd": "\n".join(sorted(lines("sshd", "-T"))),
    "jails": "\n".join(lines("fail2ban-client", "status")),
    "vpn port": "\n".join(lines("wg", "show", "wg0", "listen-port")),
    "kernel": "\n".join(
        lines("sysctl", "-a", "-r", r"^net\.ipv[46]\.(tcp_syncookies|conf\.(all|default)\.(rp_filter|.*_redirects|.*_route))$")
    ),
}
for line in lines("systemctl", "list-units", "--plain", "--no-legend", "--type=service", "--state=running,failed"):
    name, _, _, how = line.split()[:4]
    state[f"service {name}"] = how
for top in ("/etc", "/opt", "/usr/local", "/home/ops/.ssh"):
    for folder, folders, files in os.walk(top):
        for name in folders + files:
            state[f"file {folder}/{name}"] = describe(f"{folder}/{name}")
print(json.dumps(state))
