# shellcheck shell=bash
# Findings that no phase would act on.

inspect_certificates() {
  local name
  for name; do
    if ! { handshake "$name" || :; } 2>/dev/null | openssl x509 -out "$work/served" 2>/dev/null; then
      finding "$name serves no certificate."
    elif is_near_expiry "$work/served"; then
      finding "The certificate for $name expires on $(expiry_of "$work/served") and has not been renewed."
    else
      echo "The certificate for $name is good until $(expiry_of "$work/served")."
    fi
  done
}

inspect_disks() {
  local used inodes free mount
  while read -r used inodes free mount; do
    if ((${used%\%} >= 90)); then
      finding "Disk space is low on $mount: $used used, $free free."
    elif [[ $inodes == *% ]] && ((${inodes%\%} >= 90)); then
      finding "Disk space is low on $mount: $inodes of its inodes are used."
    else
      echo "$mount: $used used, $free free."
    fi
  done < <(df -h --output=pcent,ipcent,avail,target / /var /var/lib/docker /opt/forge 2>/dev/null | sed 1d | sort -uk 4)
}

inspect_reboot() { ! reboot_is_due || finding "A reboot is due to finish an upgrade. Run: hiveforge reboot"; }

# inspect_marker PATH FINGERPRINT
inspect_marker() {
  if [[ ! -s $1 ]]; then
    finding "$1 is missing, so this server has no fingerprint."
  elif [[ $(<"$1") != "$2" ]]; then
    finding "This server's fingerprint is stale: it is $(head -c 12 "$1"), and today's is ${2:0:12}."
  fi
}

# ports_of RULE: what a rule of ufw's opens, as lines like 22, 80,443/tcp or 1:9/udp. Nothing if it names no port.
ports_of() {
  local rule=${1//\'/} target
  local short='^(route )?(allow|limit)( log(-all)?)? (.+)$' full=' to [^ ]+ (port|app) (.+)$'
  if [[ $rule =~ $full ]]; then
    target=${BASH_REMATCH[2]/ proto //}
  elif [[ ! $rule =~ \ (from|to|on)\  && $rule =~ $short ]]; then
    target=${BASH_REMATCH[5]}
  else
    return 0
  fi
  if [[ $target =~ ^[0-9,:]+(/[a-z]+)?$ ]]; then
    echo "$target"
  else
    { ufw app info "$target" 2>/dev/null || :; } | sed -E '1,/^Ports?:$/d; s/ //g'
  fi
}

# opens_no_more RULE WANTED...: whether the wanted rules cover every port of this one, however its owner wrote it.
opens_no_more() {
  local lists list spans span
  mapfile -t lists < <(ports_of "$1")
  ((${#lists[@]} > 0)) || return 1
  for list in "${lists[@]}"; do
    IFS=, read -ra spans <<<"${list%/*}"
    for span in "${spans[@]/:/-}"; do
      if [[ $list == */* ]]; then
        rules_cover "$span/${list#*/}" "${@:2}" || return 1
      else
        # A rule such as "allow 22" names no protocol, so it is read as the one that the port is used with.
        rules_cover "$span/tcp" "${@:2}" || rules_cover "$span/udp" "${@:2}" || return 1
      fi
    done
  done
}

# inspect_ports RULE...: the rules that should be there.
inspect_ports() {
  local rule port container status
  status=$(ufw status verbose)
  [[ $status =~ (deny|reject)\ \(incoming\) ]] || finding "The firewall is off or allows by default, so every port is open."
  while read -r rule; do
    rule=${rule%% comment \'*}
    [[ ! $rule =~ ^(route\ )?(allow|limit)\  || $rule == *' out '* ]] || is_among "$rule" "${@/#/allow }" ||
      opens_no_more "$rule" "$@" ||
      finding "The firewall opens a port beyond the role's: ufw $rule"
  done < <(ufw_rules)
  while read -r port container; do
    rules_cover "$port" "$@" || [[ $* == *" port ${port%/*} proto ${port#*/}"* ]] ||
      finding "The container $container publishes port $port, which is beyond the role's."
  done < <(published_ports)
}
