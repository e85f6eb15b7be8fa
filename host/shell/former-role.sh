# shellcheck shell=bash
# Removes what an earlier role ran. Its data stays, for a role that has the service again. Each routine knows by one file
# that it has work, and removes that file last, so a run that is cut short is finished by the next.

# On a server that someone else made, the service may be theirs.
is_managed() { grep -qs '^# Managed by hiveforge' "$1"; }

remove_unit() {
  will_change "$1 is no part of this server's role."
  [[ $(systemctl show -p LoadState --value "$1") == not-found ]] || systemctl disable -q --now "$1"
  rm -f "/etc/systemd/system/$1.service.d/zz-forge-restart.conf"
  systemctl daemon-reload
}

# remove_vpn UNIT CONFIG KEY: the key stays, since the peers know it.
remove_vpn() {
  is_managed "$2" || return 0
  remove_unit "$1"
  # Someone may have brought it up without its unit.
  ! ip link show wg0 &>/dev/null || wg-quick down "$2"
  [[ -s $3 ]] || (umask 077 && sed -n 's/^PrivateKey = //p' "$2" >"$3")
  rm "$2"
}

# remove_caddy CADDYFILE: its certificates stay.
remove_caddy() {
  is_managed "$1" || return 0
  remove_unit caddy
  # The first two hold the second CA's key.
  rm -f /etc/caddy/fallback.caddyfile /var/lib/caddy/.config/caddy/autosave.json "$STATE/Caddyfile.good" "$1"
}

# remove_registry PROJECT FOLDER JAIL
remove_registry() {
  local owned=label=com.docker.compose.project=$1
  [[ -e $2/docker-compose.yml ]] || return 0
  will_change "The registry is no part of this server's role."
  systemctl start docker
  docker ps -aq --filter "$owned" | xargs -r docker stop | xargs -r docker rm >/dev/null
  docker network prune -f --filter "$owned" >/dev/null
  # fail2ban does not start with a jail whose filter or action is missing.
  rm -f "/etc/fail2ban/jail.d/$3.local"
  ! fail2ban-client status "$3" &>/dev/null || fail2ban-client stop "$3" >/dev/null
  rm -f /etc/fail2ban/{filter,action}.d/"$3.conf" "$2/auth/htpasswd" "$2/docker-compose.yml"
}
