# shellcheck shell=bash
# The health check. A probe that fails shows its last answer and its service's log.

probe_docker() { keep_trying timeout 5 docker info --format 'Docker {{.ServerVersion}}' || fail_with_log docker; }

probe_wireguard() { keep_trying unless_stopped wg-quick@wg0 vpn_is_up || fail_with_log wg-quick@wg0; }

probe_app_tls() { keep_trying unless_stopped caddy serves_trusted_certificate "$1" || fail_with_log caddy; }

# probe_app_https PROJECT HOST PATH [SETUP_PATH]
probe_app_https() { keep_trying unless_stopped caddy app_is_up "${@:2}" || fail_with_containers "$1"; }

# probe_registry_v2 PROJECT HOST USER PASSWORD
probe_registry_v2() { keep_trying unless_stopped caddy registry_is_up "${@:2}" || fail_with_containers "$1"; }

# unless_stopped UNIT ROUTINE...: a unit that is down with no start queued will not come up, however long a probe waits.
unless_stopped() {
  "${@:2}" && return
  [[ $(systemctl show -p ActiveState --value "$1") =~ ^(inactive|failed)$ && -z $(systemctl show -p Job --value "$1") ]] || return 1
  fail_no_retry "$1 is stopped. \"hiveforge up --repair\" starts it."
}

vpn_is_up() { wg show wg0 >/dev/null && echo "wg0 listens on port $(wg show wg0 listen-port)."; }

app_is_up() {
  local status
  status=$(status_of "$1" "$2" --location --max-redirs 10) || return 1
  echo "https://$1$2 answered $status."
  [[ $status == 2?? ]] || return 1
  (($# > 2)) || return 0
  status=$(status_of "$1" "$3") || return 1
  [[ $status != 2?? ]] || fail_no_retry "https://$1$3 is open: its first visitor would become the admin."
}

registry_is_up() {
  local with without
  with=$({ printf 'Authorization: Basic ' && { printf '%s:' "$2" && decode "$3"; } | base64 -w 0; } | status_of "$1" /v2/ -H @-) || return 1
  without=$(status_of "$1" /v2/) || return 1
  echo "https://$1/v2/ answered $with with the credentials and $without without."
  [[ $with == 200 && $without == 401 ]]
}

fail_with_log() {
  echo "Last lines of the log of $1:"
  timeout 2 journalctl -u "$1" -n "${2:-15}" --no-pager -o cat || :
  exit 1
}

# The last answer is said again at the end, where long logs cannot crowd it out.
fail_with_containers() {
  (fail_with_log caddy 3) || :
  show_containers "$1"
  fail "Last answer: $(<"$work/attempt")"
}
