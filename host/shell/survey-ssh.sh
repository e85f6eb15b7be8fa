# shellcheck shell=bash
# Says whom hardening will shut out of SSH on a server that already exists, and whom it will let in.

# survey_logins SSHD_SETTINGS
survey_logins() {
  local kind block
  if grep -qxE '(password|kbdinteractive)authentication yes' <<<"$1"; then
    warn "SSH logins by password will stop working, for every user. Logins by key stay."
  fi
  if grep -q '^authenticationmethods .*,' <<<"$1"; then
    warn "SSH will ask for a key alone, and no longer for a second factor."
  fi
  if grep -qxE '(gssapi|hostbased)authentication yes' <<<"$1" && ! grep -qx 'authenticationmethods publickey' <<<"$1"; then
    warn "SSH logins by Kerberos or by a trusted host will stop working. Logins by key stay."
  fi
  while read -r kind block; do
    case $kind in
      allows)
        grep -qx 'authenticationmethods publickey' <<<"$1" ||
          warn "SSH logins by password under \"$block\" will stop working. Give those users keys."
        ;;
      demands) warn "\"$block\" asks for a password or a second factor, which SSH will no longer take. Remove its AuthenticationMethods, or those users may be shut out." ;;
      allowsdemands) warn "\"$block\" allows passwords by its own AuthenticationMethods, which hardening overrules only if the block covers ops." ;;
    esac
  done < <(sshd_lines /etc/ssh/sshd_config "" | password_blocks)
}

# Lines of "allows|demands|allowsdemands MATCH".
password_blocks() {
  awk -F '\t' '$1 == "" { next }
    $2 ~ /^(password|kbdinteractive|challengeresponse)authentication$/ && tolower($3) ~ /yes/ { allows[$1] = "allows"; seen[$1] }
    $2 == "authenticationmethods" && $3 ~ /password|keyboard-interactive/ { demands[$1] = "demands"; seen[$1] }
    $2 == "authenticationmethods" && $3 == "any" { any[$1] }
    END { for (block in seen) print allows[block] (allows[block] && (block in any) ? "demands" : demands[block]), block }' | sort
}

# survey_sources NEW_PORT OLD_PORT...
survey_sources() {
  local port opened="hardening opens SSH, on port $1, to every address"
  for port in "${@:2}"; do
    if ufw_is_on; then
      ! ufw_restricts "$port" || warn "ufw lets only some addresses reach port $port, and $opened, ahead of your rules."
    elif rules_by_source | grep -E "dports? ([^a-z]*[ ,])?$port\b" >/dev/null; then
      warn "This server's firewall rules name the addresses that may reach port $port, and $opened in ufw."
    fi
  done
  if systemctl is-active -q ssh.socket && systemctl show ssh.socket -p Listen --value | grep -vE '^((\[::\]|0\.0\.0\.0):)?[0-9]+ ' >/dev/null; then
    warn "ssh.socket listens on chosen addresses only, and will listen on all of this server's."
  fi
  if sshd_lines /etc/ssh/sshd_config "" | grep -P '\tallowusers\t.*@' >/dev/null; then
    warn "sshd's AllowUsers limits logins by address. That stays for your users, but ops may log in from anywhere."
  fi
}

# The rules in force that name a source, other than fail2ban's.
rules_by_source() { { iptables -S || :; nft list ruleset || :; } 2>/dev/null | grep -E ' (-s|saddr) ' | grep -v @addr || :; }

# Whether ufw, going down its rules, turns anyone away from this TCP port before a rule lets everyone in.
ufw_restricts() {
  local action protocol ports from rest rules
  while read -r _ _ _ action protocol ports _ _ from rest; do
    IFS=, read -ra rules <<<"${ports/any/1:65535}"
    if [[ $protocol != tcp && $protocol != any ]] || ! rules_cover "$1/tcp" "${rules[@]}"; then continue; fi
    [[ $action != deny* && $action != reject* ]] || return 0
    [[ $from != 0.0.0.0/0 || " $rest" == *' in_'* ]] || return 1
  done < <(grep -E '^### tuple ### (allow|limit|deny|reject).* in(_\S+)?( |$)' /etc/ufw/user.rules)
  denies_by_default
}
