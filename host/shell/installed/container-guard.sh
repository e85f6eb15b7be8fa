#!/bin/bash
# Docker's rules come before ufw's. FORGE-GUARD keeps containers off the metadata service and the VPN, and lets in only
# what ufw's own rules allow. FORGE-SSH keeps them off sshd.
# Given `iptables` or `ip6tables`, this prints that family's FORGE-GUARD instead; given `ssh`, it prints FORGE-SSH.
set -ef
# Docker's bridges that were named by hand. The phases keep this list.
mapfile -t named < <(grep -s . /etc/forge/bridges)
bridges=(docker0 "${named[@]}" br-+)

rules() {
  local metadata=169.254.169.254 ufw=/etc/ufw/user.rules
  [[ $1 == iptables ]] || metadata=fd00:a9fe:a9fe::1 ufw=/etc/ufw/user6.rules
  # Some clouds answer DNS at the same address.
  echo "-d $metadata -p udp --dport 53 -j RETURN"
  echo "-d $metadata -j REJECT"
  # Only replies go to the VPN's devices, except from the bridges of an app with vpnAccess. The VPN has no IPv6.
  [[ $1 != iptables ]] || printf -- '-d 10.13.13.0/24 -o wg0 %s\n' \
    '-m conntrack --ctdir REPLY -j RETURN' '-i br-vpn-+ -j RETURN' '! -i wg0 -j REJECT'
  echo "-m conntrack --ctstate RELATED,ESTABLISHED -j RETURN"
  printf -- '-i %s -j RETURN\n' "${bridges[@]}"
  # Each of ufw's rules is a line: ### tuple ### ACTION PROTOCOL PORTS TO SOURCE_PORT FROM [APPS] DIRECTION [COMMENT]
  grep -sE '^### tuple ### (allow|limit|deny|reject).* in(_\S+)?( |$)' "$ufw" | while read -r _ _ _ action protocols ports to sources from rest; do
    [[ ! " $rest" =~ \ in_([^ ]+) ]] || from+=" -i ${BASH_REMATCH[1]}"
    for protocol in ${protocols/any/tcp udp}; do
      for port in ${ports//,/ }; do
        for source in ${sources//,/ }; do
          rule="-s $from -p $protocol -m conntrack --ctstate DNAT --ctorigdstport ${port/any/1:65535}"
          [[ $to == */0 ]] || rule+=" --ctorigdst $to"
          [[ $source == any ]] || rule+=" --ctorigsrcport $source"
          case $action in
            allow* | limit*) echo "$rule -j RETURN" ;;
            *) printf -- "$rule -o %s -j DROP\n" "${bridges[@]}" ;;
          esac
        done
      done
    done
  done
  printf -- '-o %s -j DROP\n' "${bridges[@]}"
}

ssh_rules() {
  ports=$(set +f && grep -hsioP '^\s*port[\s="]+\K\d+' /etc/ssh/sshd_config{,.d/*.conf} | sort -u)
  for port in ${ports:-22}; do
    printf -- "-i %s -p tcp --dport $port -j DROP\n" docker0 "${named[@]}"
  done
  # An owner's bridge, such as br-lan, may be the way in to this server.
  find /sys/class/net/ -name 'br-*' -printf '-i %f -j RETURN\n' | grep -vE ' br-([0-9a-f]{12} |vpn-)' || :
  for port in ${ports:-22}; do echo "-i br-+ -p tcp --dport $port -j DROP"; done
}

# hook PROGRAM TABLE PARENT CHAIN: the commands that make the chain come first in its parent.
hook() {
  "$1" -w -t "$2" -S "$3" | sed -n "s/^-A $3 -j $4\$/-D $3 -j $4/p"
  echo "-I $3 -j $4"
}

# load PROGRAM TABLE PARENT CHAIN, with the rules on standard input. One transaction, so that the chain is never empty
# or unhooked.
load() {
  {
    printf '*%s\n:%s - [0:0]\n' "$2" "$4"
    sed "s/^/-A $4 /"
    hook "$@"
    [[ $3 != DOCKER-USER ]] || hook "$1" filter FORWARD "$3"
    echo COMMIT
  } | "$1-restore" -w -n
}

load_family() {
  "$1" -w -N DOCKER-USER 2>/dev/null || :
  guard=$(rules "$1")
  load "$1" filter DOCKER-USER FORGE-GUARD <<<"$guard"
  # Docker puts rules ahead of DOCKER-USER in a live restore, and before version 27 for each IPv6 network. The security
  # table sees all that the filter table has accepted, but cannot reject.
  load "$1" security FORWARD FORGE-GUARD <<<"${guard//REJECT/DROP}"
  # The mangle table comes before ufw's rules, in whichever order the two were loaded.
  ssh_rules | load "$1" mangle INPUT FORGE-SSH
}

case ${1:-} in
  ssh) ssh_rules ;;
  ?*) rules "$1" ;;
  *)
    load_family iptables
    [[ -e /proc/net/if_inet6 ]] || exit 0
    load_family ip6tables
    # Docker may turn on IPv6 forwarding, under which only the value 2 keeps an address and a route from SLAAC.
    # Until then, 2 means the same as 1.
    grep -qs -e '^0$' -e ip6tables /proc/sys/net/ipv6/conf/all/forwarding /etc/docker/daemon.json || exit 0
    grep -rlx 1 --include=accept_ra --exclude-dir={all,default,lo,veth*} /proc/sys/net/ipv6/conf |
      while read -r path; do echo 2 >"$path"; done
    ;;
esac
