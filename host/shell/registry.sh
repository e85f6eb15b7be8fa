# shellcheck shell=bash
# ensure_htpasswd PATH USER PASSWORD: one bcrypt entry and no other. The registry rereads the file when it changes.
ensure_htpasswd() {
  if [[ -f $1 && $(grep -c . "$1") == 1 && $(<"$1") == "$2:\$2y\$"* ]] && decode "$3" | htpasswd -vi "$1" "$2" &>/dev/null; then
    cp "$1" "$work/wanted"
  else
    decode "$3" | htpasswd -niB -C 8 "$2" | grep . >"$work/wanted"
  fi
  put_file "$1" 0600 secret
}

# ensure_registry_jail JAIL: its files notify `registry-jail`. The other jails keep running.
ensure_registry_jail() {
  if is_pending registry-jail; then
    will_change "fail2ban has not read the registry's jail."
  elif ! fail2ban-client status "$1" &>/dev/null; then
    will_change "Wrong registry logins are not throttled: the jail $1 is not running."
  else
    return 0
  fi
  fail2ban-client reload --restart --if-exists "$1" || fail "fail2ban did not start the jail $1. Run: hiveforge up --repair"
  settled registry-jail
}
