# What every server has. First boot gets it as user-data; phases 2 and 3 read their packages and files from it.
# {{name}} is an input, and {{script NAME}} is the text of host/shell/NAME.sh.
hostname: "{{serverName}}"
manage_etc_hosts: localhost
ssh_pwauth: false
disable_root: true
# An RSA key would take a second to make.
ssh_genkeytypes: [ed25519, ecdsa]
users:
  - name: ops
    shell: /bin/bash
    sudo: ALL=(ALL) NOPASSWD:ALL
    lock_passwd: true
    ssh_authorized_keys: "{{keys}}"
apt:
  # With recommended packages, wireguard-tools brings in a real-time kernel.
  conf: |
    APT::Install-Recommends "false";
    DPkg::Lock::Timeout "300";
package_update: true
package_upgrade: true
packages:
  - ca-certificates
  - curl
  - gnupg
  - ufw
  - fail2ban
  - apache2-utils
  - jq
  - git
  - sudo
  - iproute2
  - unattended-upgrades
  # fail2ban reads the journal through the first, and on Debian 13 bans through the second.
  - python3-systemd
  - nftables
write_files:
  # The first value of a keyword wins, so this file sorts first. The Match block keeps an owner's
  # AllowUsers and the like from shutting ops out, and has no effect on anyone else.
  - path: /etc/ssh/sshd_config.d/00-forge.conf
    content: |
      Port {{sshPort}}
      PermitRootLogin no
      PubkeyAuthentication yes
      PasswordAuthentication no
      KbdInteractiveAuthentication no
      AuthenticationMethods publickey
      MaxAuthTries 3
      Match User ops
        AllowUsers ops
        AllowGroups *
        AuthorizedKeysFile .ssh/authorized_keys
  # Where sshd is socket-activated, the port is the socket's.
  - path: /etc/systemd/system/ssh.socket.d/zz-forge.conf
    content: |
      [Socket]
      BindIPv6Only=both
      ListenStream=
      ListenStream={{sshPort}}
  # An address from which a phase has run is never banned.
  - path: /etc/fail2ban/jail.d/forge.local
    content: |
      [sshd]
      enabled = true
      backend = systemd
      port = {{sshPort}}
      ignorecommand = /usr/bin/test -e /var/lib/forge/operators/<ip>
  # Keeps an upgrade of grub-pc from failing: at first boot, in unattended-upgrades and in any other run of apt.
  - path: /etc/forge/grub
    content: "{{script grub}}skip_bad_grub_disks\n"
  - path: /etc/apt/apt.conf.d/52forge-upgrades
    content: |
      APT::Periodic::Update-Package-Lists "1";
      APT::Periodic::Unattended-Upgrade "1";
      DPkg::Pre-Invoke {"bash /etc/forge/grub || :";};
  # `all` does not turn redirects off on an interface that is already there, so `*` names each of them.
  - path: /etc/sysctl.d/99-forge.conf
    content: |
      net.ipv4.conf.all.rp_filter=1
      net.ipv4.conf.default.rp_filter=1
      net.ipv4.tcp_syncookies=1
      net.ipv4.conf.all.accept_redirects=0
      net.ipv4.conf.default.accept_redirects=0
      net.ipv4.conf.*.accept_redirects=0
      net.ipv6.conf.all.accept_redirects=0
      net.ipv6.conf.default.accept_redirects=0
      net.ipv6.conf.*.accept_redirects=0
      net.ipv4.conf.all.send_redirects=0
      net.ipv4.conf.default.send_redirects=0
      net.ipv4.conf.*.send_redirects=0
      net.ipv4.conf.all.accept_source_route=0
      net.ipv4.conf.default.accept_source_route=0
      net.ipv4.conf.*.accept_source_route=0
      net.ipv6.conf.all.accept_source_route=0
      net.ipv6.conf.default.accept_source_route=0
      net.ipv6.conf.*.accept_source_route=0
      kernel.kptr_restrict=2
      kernel.yama.ptrace_scope=1
      kernel.randomize_va_space=2
