# shellcheck shell=bash
# The firewall.

# ensure_firewall keep|remove SSH_PORT RULE...: the first argument says what becomes of rules that are not ours.
ensure_firewall() {
  local others=$1 port=$2 stale=" comment 'forge'\$" status present problems=()
  shift 2
  command -v ufw >/dev/null || will_change "ufw is not installed."
  [[ $others == keep ]] || stale=.
  compare_rules "$stale" " comment 'forge-server'\$" "$port/tcp" "$@"
  status=$(ufw status verbose)
  ssh_rule_is_first "$port" "${present[0]:-}" || problems+=("SSH's rule does not come first.")
  [[ $status == *'Status: active'* ]] || problems+=("The firewall is off.")
  [[ $status != *'Status: active'* ]] || ufw_is_loaded || problems+=("Some of the firewall's rules have been flushed.")
  denies_by_default || problems+=("Incoming is not denied by default.")
  systemctl is-enabled -q ufw || problems+=("The firewall would not start at boot.")
  ((${#problems[@]} > 0)) || return 0
  will_change "${problems[@]}"

  if ! ufw_is_loaded; then
    unload_ufw
    status=
    # A flush takes fail2ban's bans too.
    ! systemctl is-active -q fail2ban || [[ ! -e /etc/fail2ban/jail.d/forge.local ]] || notify fail2ban
  fi
  ssh_rule_is_first "$port" "${present[0]:-}" || allow_ssh_first "$port"
  # The SSH rule that was just added may have removed some of the differences.
  compare_rules "$stale" " comment 'forge-server'\$" "$port/tcp" "$@"
  converge_rules forge
  denies_by_default || ufw default deny incoming >/dev/null
  [[ $status == *'Status: active'* ]] || ufw --force enable
  systemctl is-enabled -q ufw || { systemctl unmask -q ufw && systemctl enable -q ufw; }
}

# `ufw status` reads ufw's files, and says "active" as long as one of its chains exists, even an empty one.
ufw_is_loaded() {
  local six live rule
  for six in '' 6; do
    [[ -z $six ]] || { [[ -e /proc/net/if_inet6 ]] && grep -qiE '^IPV6="?yes' /etc/default/ufw; } || continue
    live=$("ip${six}tables" -w -S)
    for rule in "INPUT -j ufw$six-before-input" "FORWARD -j ufw$six-before-forward" "ufw$six-before-input -j ufw$six-user-input"; do
      [[ $live == *"-A $rule"* ]] || return 1
    done
    [[ $live == *'-P INPUT DROP'* ]] || ! denies_by_default || return 1
    rule="^-A ufw$six-user-input "
    (($(grep -c -- "$rule" <<<"$live") >= $(grep -c -- "$rule" "/etc/ufw/user$six.rules"))) || return 1
  done
}

# Takes away what is left of ufw's chains, since it hooks them in again only if they are gone. Other rules stay.
unload_ufw() {
  local tables live
  # While ufw believes that it is on, it changes no rule whose chain is missing.
  ! grep -qi '^ENABLED=yes' /etc/ufw/ufw.conf || ufw disable >/dev/null
  for tables in iptables ip6tables; do
    live=$("$tables" -w -S 2>/dev/null || :)
    [[ $live == *'-N ufw'* ]] || continue
    {
      printf '%s\n' '*filter' ':INPUT ACCEPT [0:0]' ':OUTPUT ACCEPT [0:0]'
      sed -nE '/^-A ufw/d; s/^-A (.* -j ufw)/-D \1/p' <<<"$live"
      sed -n 's/^-N ufw/-F ufw/p' <<<"$live"
      sed -n 's/^-N ufw/-X ufw/p' <<<"$live"
      echo COMMIT
    } | "$tables-restore" -w -n
  done
}

# ensure_sibling_rules RULE...: the rules that name the tenant's other servers.
ensure_sibling_rules() {
  local present problems=()
  # Most servers have none, and ufw is slow to start. Its files hold the comment in hexadecimal.
  (($# > 0)) || grep -qs "comment=$(printf forge-server | od -An -tx1 | tr -d ' ')" /etc/ufw/user{,6}.rules || return 0
  compare_rules " comment 'forge-server'\$" '^$' "$@"
  ((${#problems[@]} > 0)) || return 0
  will_change "${problems[@]}"
  converge_rules forge-server
}

# compare_rules STALE EXEMPT RULE...: sets `present`, `missing` and `surplus`, and adds to `problems`. A rule that is not
# wanted is surplus if it matches the first pattern and not the second.
compare_rules() {
  local stale=$1 exempt=$2 rule
  shift 2
  missing=() surplus=()
  mapfile -t present < <(ufw_rules)
  for rule in "${present[@]}"; do
    if is_among "${rule%% comment \'*}" "${@/#/allow }" || [[ ! $rule =~ $stale || $rule =~ $exempt ]]; then continue; fi
    surplus+=("$rule")
    problems+=("A rule that does not belong: ufw $rule")
  done
  for rule; do
    ! is_among "allow $rule" "${present[@]%% comment \'*}" || continue
    missing+=("$rule")
    problems+=("A rule is missing: ufw allow $rule")
  done
}

# converge_rules COMMENT
converge_rules() {
  local rule words
  for rule in "${surplus[@]}"; do delete_rule "$rule"; done
  for rule in "${missing[@]}"; do
    read -ra words <<<"$rule"
    ufw allow "${words[@]}" comment "$1" >/dev/null
  done
}
