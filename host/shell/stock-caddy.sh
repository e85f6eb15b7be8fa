# shellcheck shell=bash
# Debian starts Caddy as it installs it, with an admin API that any local user can reach. The tls phase starts it again.

# stop_stock_caddy CADDYFILE SYSTEMCTL_ARGUMENT...
stop_stock_caddy() {
  if ! systemctl is-active -q caddy || grep -qs '^# Managed by hiveforge' "$1" || is_someone_elses "$1" caddy; then return 0; fi
  will_change "Caddy is running with Debian's own Caddyfile, which opens its admin API to every local user."
  systemctl -q "${@:2}" caddy
}
