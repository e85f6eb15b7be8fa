"""An all-in-one server, in parts that DEPLOY_PARTS names. Its data, and the files under `rendered`, come from inputs.ts."""

import os
from io import StringIO
from shlex import quote

from pyinfra import host
from pyinfra.operations import apt, files, server, systemd
from pyinfra.operations.util import any_changed

data = host.data


def put(path, mode="644", create_remote_dir=False):
    return files.put(name=path, src=data.rendered + path, dest=path, mode=mode, create_remote_dir=create_remote_dir)


def rendered(path):
    with open(data.rendered + path, encoding="utf-8") as file:
        return file.read()


def probe(url, status, options=""):
    curl = f"curl -qs -m 5 --cacert /etc/forge/ca-bundle.pem -o /dev/null -w '%{{http_code}}' {options} {url}"
    return "timeout 120 sh -c " + quote(f'until [ "$({curl})" = {status} ]; do sleep 0.2; done')


def bring_up(project):
    server.shell(
        name=f"Bring the {project} up",
        commands=f"docker compose --ansi never --project-name forge-{project} up -d --remove-orphans --quiet-pull",
        _chdir=f"/opt/forge/{project}",
    )


def boot():
    # 2 means that it ended with warnings.
    server.shell(name="Wait for the first boot to end", commands="cloud-init status --wait || [ $? = 2 ]")


def system():
    """All that names no tenant, and so can be baked into an image."""
    apt.update(name="Update the lists", cache_time=3600)
    apt.dist_upgrade(name="Upgrade the system", auto_remove=True)

    # Ahead of the packages, so that each service starts with its settings and needs no restart.
    jail = put("/etc/fail2ban/jail.d/forge.local", create_remote_dir=True)
    for path in ("filter.d/forge-registry.conf", "action.d/forge-registry.conf", "jail.d/forge-registry.local"):
        put(f"/etc/fail2ban/{path}", create_remote_dir=True)
    policies = [put(path, create_remote_dir=True) for path in data.restart_policies]
    systemd.daemon_reload(name="Bring each service back after a crash", _if=any_changed(*policies))
    put("/etc/forge/grub", create_remote_dir=True)
    put("/etc/apt/apt.conf.d/52forge-upgrades")
    put("/usr/local/sbin/forge-guard", "755")
    guard_unit = put("/etc/systemd/system/docker.service.d/forge-guard.conf")
    installed = apt.packages(name="Install the packages", packages=data.packages, no_recommends=True)
    server.shell(
        name="Pull the images in the background",
        commands=[f"systemd-run -qG docker pull -q {quote(image)}" for image in data.images],
        _if=installed.did_change,
    )
    for service, settings in (("fail2ban", jail), ("docker", guard_unit)):
        systemd.service(
            name=f"Restart {service} if its settings changed after it was installed",
            service=service,
            restarted=True,
            daemon_reload=True,
            _if=[settings.did_change, installed.did_not_change],
        )

    sshd = put("/etc/ssh/sshd_config.d/00-forge.conf")
    socket = put("/etc/systemd/system/ssh.socket.d/zz-forge.conf", create_remote_dir=True)
    server.shell(name="Reload sshd", commands="sshd -t && systemctl reload ssh", _if=any_changed(sshd, socket))

    # pyinfra has no operations for ufw, and ufw passes over a rule that it has.
    server.shell(
        name="Open the ports, deny the rest, and guard the containers",
        commands=" && ".join(
            [f"ufw allow {port} comment forge" for port in data.open_ports]
            + ["{ ufw status | grep -q 'Status: active' || { ufw default deny incoming && ufw --force enable; }; }"]
            + ["/usr/local/sbin/forge-guard"]
        ),
    )

    kernel = put("/etc/sysctl.d/99-forge.conf")
    put("/etc/modprobe.d/forge.conf", create_remote_dir=True)
    put("/etc/security/limits.d/forge.conf")
    server.shell(
        name="Apply the kernel's settings, keep ufw from undoing them, and tighten the distribution's modes",
        commands="systemctl restart systemd-sysctl && sed -i '/^net.*log_martians/s/^/# /' /etc/ufw/sysctl.conf"
        " && chmod 0600 /etc/ssh/sshd_config && chmod 0700 /etc/cron.*/ && chmod 0755 /usr/lib/openssh/ssh-keysign",
        _if=kernel.did_change,
    )

    trust = put("/etc/forge/trusted-ca.pem")
    bundler = "/etc/ca-certificates/update.d/forge-bundle"
    server.shell(name="Bundle the trusted roots", commands=bundler, _if=any_changed(trust, put(bundler, "755")))
    for service in ("fail2ban", "unattended-upgrades", "docker", "caddy"):
        systemd.service(name=f"Keep {service} running", service=service, enabled=True)
    for folder, mode in (("app", "700"), ("registry", "700"), ("registry/auth", "755")):
        files.directory(name=f"/opt/forge/{folder}", path=f"/opt/forge/{folder}", mode=mode)
    put("/opt/forge/registry/docker-compose.yml")


def site():
    # Ahead of the containers, so that Caddy fetches its certificates while they start.
    caddyfile = put("/etc/caddy/Caddyfile")
    # A reload cannot move its admin API to the socket.
    server.shell(name="Restart Caddy", commands="systemctl restart caddy", _if=caddyfile.did_change)
    put(f"/etc/docker/certs.d/{data.registry_host}/forge-ca.crt", create_remote_dir=True)

    server.shell(
        name="Configure the VPN, with a key that stays on the server",
        commands="[ -e wg0.conf ] || { umask 077 && wg genkey >wg0.key && "
        r'sed "/^\[Interface\]/a PrivateKey = $(cat wg0.key)" >wg0.conf; }',
        _chdir="/etc/wireguard",
        _stdin=StringIO(rendered("/etc/wireguard/wg0.conf")),
    )
    systemd.service(name="Keep the VPN running", service="wg-quick@wg0", enabled=True)

    server.shell(
        name="Set the registry's password",
        commands=f"[ -e htpasswd ] || {{ umask 077 && htpasswd -ciB -C 8 htpasswd {quote(data.registry_user)}; }}",
        _chdir="/opt/forge/registry/auth",
        _stdin=data.registry_password,
    )
    bring_up("registry")


def app():
    for name in ("docker-compose.yml", "docker-compose.override.yml", ".env"):
        put(f"/opt/forge/app/{name}", "600")
    bring_up("app")
    server.shell(
        name="Probe the app",
        commands=[probe(f"https://{data.app_host}{data.health_path}", 200), probe(f"https://{data.app_host}/setup", 302)],
    )
    server.shell(
        name="Give CTFd its front page and its admin",
        commands="docker exec -i forge-app-app-1 python3 - apply",
        _stdin=StringIO(data.ctfd_setup),
    )


def probes():
    url, login = f"https://{data.registry_host}/v2/", quote(f"{data.registry_user}:{data.registry_password}")
    server.shell(
        name="Probe the registry, Docker, the VPN and the jail",
        commands=[
            probe(url, 401),
            probe(url, 200, f"-u {login}"),
            "docker info && wg show wg0 listen-port && fail2ban-client status sshd",
        ],
    )


def seal():
    """Ends a bake. No login is possible after it."""
    server.shell(name="Wait for the images", commands=[f"docker pull -q {quote(image)}" for image in data.images])
    server.shell(
        name="Remove what two servers must not share",
        commands="cloud-init clean --logs && { ! mountpoint -q /etc/machine-id || umount /etc/machine-id; }"
        " && : >/etc/machine-id && rm /etc/ssh/ssh_host_* /home/ops/.ssh/authorized_keys /etc/sudoers.d/90-cloud-init-users",
    )


PARTS = {part.__name__: part for part in (boot, system, site, app, probes, seal)}
for name in os.environ["DEPLOY_PARTS"].split():
    PARTS[name]()
