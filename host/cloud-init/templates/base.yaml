# What every server has. First boot gets it as user-data; phases 2 and 3 read their packages and files from it.
# {{name}} is an input, and {{script NAME}} is the text of host/shell/NAME.sh.
# A line that begins with {{created}} is left out on a server that already exists, and one that begins with {{default}}
# is left out there if the owner has chosen that setting.
hostname: "{{serverName}}"
manage_etc_hosts: localhost
ssh_pwauth: false
disable_root: true
ssh_genkeytypes: [ed25519]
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
  # AllowUsers and the like from shutting ops out, and has no effect on anyone else. A list that begins with
  # a minus is sshd's default without those algorithms, so that a newer sshd brings its new ones.
  - path: /etc/ssh/sshd_config.d/00-forge.conf
    content: |
      Port {{sshPort}}
      PermitRootLogin no
      PubkeyAuthentication yes
      PasswordAuthentication no
      KbdInteractiveAuthentication no
      AuthenticationMethods publickey
      MaxAuthTries 3
      {{default}}KexAlgorithms -ecdh-*,diffie-hellman-group14-*
      {{default}}Ciphers chacha20-poly1305@openssh.com,aes256-gcm@openssh.com,aes128-gcm@openssh.com,aes256-ctr,aes192-ctr,aes128-ctr
      {{default}}MACs hmac-sha2-512-etm@openssh.com,hmac-sha2-256-etm@openssh.com,umac-128-etm@openssh.com,hmac-sha2-512,hmac-sha2-256
      {{default}}LogLevel VERBOSE
      {{default}}LoginGraceTime 30
      {{default}}MaxStartups 10:30:60
      {{default}}TCPKeepAlive no
      {{default}}ClientAliveInterval 300
      {{default}}DebianBanner no
      {{created}}HostKeyAlgorithms -ecdsa-*
      {{created}}Compression no
      {{created}}AllowAgentForwarding no
      {{created}}X11Forwarding no
      {{created}}AllowTcpForwarding local
      Match User ops
        AllowUsers ops
        AllowGroups *
        AuthorizedKeysFile .ssh/authorized_keys
        AllowAgentForwarding no
        X11Forwarding no
        {{default}}AllowTcpForwarding local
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
      {{default}}kernel.dmesg_restrict=1
      {{default}}dev.tty.ldisc_autoload=0
      {{default}}net.core.bpf_jit_harden=1
      {{default}}fs.suid_dumpable=0
      {{default}}fs.protected_hardlinks=1
      {{default}}fs.protected_symlinks=1
      {{default}}fs.protected_fifos=2
      {{default}}fs.protected_regular=2
      {{default}}net.ipv4.tcp_rfc1337=1
      {{default}}net.ipv4.conf.all.secure_redirects=0
      {{default}}net.ipv4.conf.default.secure_redirects=0
      {{default}}net.ipv4.conf.all.log_martians=1
      {{default}}net.ipv4.conf.default.log_martians=1
      {{created}}net.ipv4.conf.all.arp_ignore=1
      {{created}}net.ipv4.conf.all.arp_announce=2
      {{created}}kernel.sysrq=0
  # Any process, in a container too, makes the kernel load one of these protocols by opening a socket.
  - path: /etc/modprobe.d/forge.conf
    content: |
      {{default}}install dccp /bin/true
      {{default}}install sctp /bin/true
      {{default}}install rds /bin/true
      {{default}}install tipc /bin/true
  # A core dump holds the secrets of the process that crashed.
  - path: /etc/security/limits.d/forge.conf
    content: |
      {{created}}* hard core 0
