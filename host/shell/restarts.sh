# shellcheck shell=bash
# Has systemd start a service again after a crash, however many came before.

# ensure_restart_policy UNIT...: their drop-ins notify `restart-policy`.
ensure_restart_policy() {
  local lacking
  lacking=$(units_that_stay_down "$@")
  if is_pending restart-policy; then
    will_change "systemd has not read the services' restart policy."
  elif [[ -n $lacking ]]; then
    will_change "Would stay down after a crash: $lacking"
  else
    return 0
  fi
  # An earlier step may have reloaded systemd already.
  if [[ -n $lacking || $(systemctl show -p NeedDaemonReload --value -- "$@") == *yes* ]]; then
    systemctl daemon-reload
    lacking=$(units_that_stay_down "$@")
  fi
  [[ -z $lacking ]] ||
    fail "Another drop-in overrides Restart=always or StartLimitIntervalSec=0. Find it with \"systemctl cat $lacking\", and take that line out."
  settled restart-policy
}

# A unit that is masked or not installed is left to the step that starts it.
units_that_stay_down() {
  systemctl show -p Id,LoadState,Restart,StartLimitIntervalUSec -- "$@" | awk -v RS= '
    /LoadState=loaded/ && !(/Restart=always/ && /StartLimitIntervalUSec=0(\n|$)/) {
      match($0, /Id=[^\n]+/); printf "%s%s", (found++ ? " " : ""), substr($0, RSTART + 3, RLENGTH - 3)
    }'
}

# ensure_tunnel_watched UNIT: systemd learns wireguard-go's process only as the unit starts.
ensure_tunnel_watched() {
  [[ -S /run/wireguard/wg0.sock ]] && systemctl is-active -q "$1" || return 0
  [[ $(systemctl show -p MainPID --value "$1") == 0 ]] || return 0
  will_change "systemd would not notice a crash of wireguard-go."
  systemctl restart "$1"
}
