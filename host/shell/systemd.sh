# shellcheck shell=bash
# Services.

# ensure_service UNIT reload|restart [COMMAND...]: the command passes when the service really works.
ensure_service() {
  local unit=$1 action=$2
  shift 2
  if ! systemctl is-active -q "$unit"; then
    will_change "$unit is not running."
    action=restart
  elif is_pending "$unit"; then
    will_change "$unit has not read its changed settings."
  elif ! passes_within 5 "$@"; then
    will_change "$unit is running but does not work."
    action=restart
  elif ! systemctl is-enabled -q "$unit"; then
    will_change "$unit would not start at boot."
    action=start
  else
    return 0
  fi
  # Each reload of systemd takes a fifth of a second. A service that only rereads its own files needs none.
  if ! systemctl is-enabled -q "$unit"; then
    systemctl unmask -q --no-reload "$unit" && systemctl enable -q --no-reload "$unit"
    systemctl daemon-reload
  elif [[ $action != reload ]]; then
    systemctl daemon-reload
  fi
  systemctl reset-failed "$unit" 2>/dev/null || :
  # What cannot take a reload may still take a restart, unless a restart would drop settings that work.
  if ! { systemctl "$action" "$unit" || { [[ $action == reload && $# -gt 0 ]] && systemctl restart "$unit"; }; } ||
    ! passes_within 20 "$@"; then
    journalctl -u "$unit" -n 20 --no-pager -o cat || :
    fail "$unit did not $action."
  fi
  settled "$unit"
}

# passes_within SECONDS [COMMAND...]
passes_within() {
  local end=$((SECONDS + $1))
  until "${@:2}" &>/dev/null; do
    ((SECONDS < end)) || return 1
    sleep 0.3
  done
}
