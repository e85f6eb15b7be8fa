# shellcheck shell=bash
# Says which of sshd's, the kernel's and Docker's settings hardening will change on a server that already exists.

# survey_sshd FILE NAME...
survey_sshd() {
  local before after keyword value lost=() new_settings=()
  wanted_drop_in keep "$@" >"$work/drop-in"
  before=$(sshd -T)
  after=$(sshd_reading "$work/drop-in" "$before")
  while read -r keyword value; do
    [[ $(value_in "$before" "$keyword") != "$(value_in "$after" "$keyword")" ]] || continue
    case $keyword in
      KexAlgorithms | Ciphers | MACs)
        mapfile -tO "${#lost[@]}" lost < <(value_in "$before" "$keyword" | tr , '\n' |
          grep -vxFf <(value_in "$after" "$keyword" | tr , '\n') || :)
        ;;
      MaxAuthTries) warn "sshd will allow $value tries for each login. A client that has more keys must name its key: ssh -o IdentitiesOnly=yes -i KEY" ;;
      *) ! is_among "$keyword" "${@:5}" || new_settings+=("$keyword $value") ;;
    esac
  done < <(sed '/^Match /,$d' "$work/drop-in")
  ((${#lost[@]} == 0)) || warn "sshd will drop these algorithms, and with them a client that has no other: ${lost[*]}"
  ((${#new_settings[@]} == 0)) || warn "sshd will get these settings, unless you give it your own: $(listed "${new_settings[@]}")"
  survey_ops_forwarding "$before"
}

# survey_ops_forwarding SSHD_SETTINGS
survey_ops_forwarding() {
  local as_ops=(-C "user=ops,host=client,addr=127.0.0.1") before after keyword value lost=()
  id ops &>/dev/null || return 0
  before=$(sshd -T "${as_ops[@]}")
  after=$(sshd_reading "$work/drop-in" "$1" "${as_ops[@]}")
  while read -r keyword value; do
    [[ $(value_in "$before" "$keyword") == "$(value_in "$after" "$keyword")" ]] || lost+=("$keyword $value")
  done < <(grep Forwarding "$work/drop-in")
  ((${#lost[@]} == 0)) || warn "SSH will forward less for the user ops: $(listed "${lost[@]}")"
}

# value_in SSHD_SETTINGS KEYWORD
value_in() { sed -n "s/^${2,,} //p" <<<"$1"; }

listed() { printf '%s, ' "$@" | sed 's/, $//'; }

# survey_sysctl FILE NAME...
survey_sysctl() {
  local key value path present changes=()
  while IFS='=' read -r key value; do
    for path in /proc/sys/${key//.//}; do
      if [[ ! -w $path ]] || ! read -r present 2>/dev/null <"$path" || [[ $present == "$value" ]]; then continue; fi
      changes+=("$key=$value")
      break
    done
  done < <(wanted_sysctl "$@")
  # A warning is cut at 400 bytes.
  ((${#changes[@]} == 0)) || echo "${changes[*]}" | fold -sw 340 | while read -r value; do
    warn "These kernel settings will change: $value"
  done
}

# survey_modules FILE NAME...
survey_modules() {
  local names
  names=$(wanted_modules "$@" | sed -n 's/^install \(\w*\) .*/\1/p' | while read -r name; do
    grep -qs "^install $name " "$1" || echo "$name"
  done | xargs)
  [[ -z $names ]] || warn "The kernel will no longer load these network protocols, unless /etc/modules names them: $names"
}

# survey_docker [ipv6]: the word is given if Docker is to get IPv6.
survey_docker() {
  systemctl is-active -q docker || return 0
  if [[ -n $(docker ps -aq) ]] && ! grep -qs FORGE-SSH /usr/local/sbin/forge-guard; then
    warn "Containers will no longer reach this server's sshd, nor the peers of hiveforge's VPN."
  fi
  if [[ -n ${1:-} && -e /proc/net/if_inet6 ]] && ! grep -qs ip6tables /etc/docker/daemon.json; then
    warn "For openPorts, Docker will get IPv6 with NAT in /etc/docker/daemon.json and restart, while your containers go on running. IPv6 forwarding will be on, and a container on Docker's default network will then take IPv6 visitors only if it listens on IPv6. To do without, set \"ip6tables\": false there."
  fi
}

# if_hardened_before ROUTINE ARGUMENT...: `ready` runs once, so hardening itself announces what a later release changes.
if_hardened_before() { [[ ! -s $MARKER ]] || "$@"; }
