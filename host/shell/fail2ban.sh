# shellcheck shell=bash
# Our jail never bans an address that has run a phase. This does the same for a jail that is running without our
# settings, before the move of sshd makes logins fail.
spare_client() {
  [[ $mode == apply && -n $client_address ]] || return 0
  [[ ! -e /etc/fail2ban/jail.d/forge.local ]] || return 0
  fail2ban-client status sshd &>/dev/null || return 0
  fail2ban-client set sshd addignoreip "$client_address" >/dev/null
}
