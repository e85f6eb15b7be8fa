# shellcheck shell=bash
# Stopping or freezing services for a while. That is first written down, and backup-resume.sh, which systemd runs,
# undoes it as soon as no process holds the hold's shared lock.

HOLD=$STATE/hold
RESUME=forge-resume.service

# hold STAMP SECONDS: lasts for as long as lines keep coming on descriptor 6.
hold() {
  systemctl daemon-reload
  systemctl enable -q "$RESUME"
  systemctl reset-failed "$RESUME" 2>/dev/null || :
  timeout "$(($2 + 30))" systemctl start "$RESUME" ||
    fail "Another backup or restore has this server, or an earlier one could not be undone. See: journalctl -u $RESUME"
  exec 5>"$RUN/hold"
  flock -s 5
  mkdir -m 0700 "$HOLD" || fail "Another backup or restore has this server."
  touch "$HOLD/$1" "$HOLD/containers" "$HOLD/units"
  rm -f "$RUN/unstarted"
  systemctl start --no-block "$RESUME"
  echo held >&7
  while read -r -t "$2" _ <&6; do :; done
  touch "$HOLD/ended"
}

# Nothing is started again while a step that has called this runs.
within_hold() {
  exec 5>"$RUN/hold"
  flock -s 5
  [[ -e $HOLD/$1 ]] || fail "The server lost touch with us, and has let its services go on."
}

# stop_project STAMP PROJECT
stop_project() {
  local running
  within_hold "$1"
  docker ps -q --no-trunc --filter "label=com.docker.compose.project=$2" | tac >"$work/running"
  mapfile -t running <"$work/running"
  ((${#running[@]} > 0)) || return 0
  will_change "Stopping the containers of $2."
  cat "$work/running" >>"$HOLD/containers"
  sync -f "$HOLD"
  docker stop "${running[@]}" >/dev/null
}

# stop_unit STAMP UNIT
stop_unit() {
  within_hold "$1"
  systemctl is-active -q "$2" || return 0
  will_change "Stopping $2."
  echo "$2" >>"$HOLD/units"
  systemctl stop "$2"
}

# await_resume STAMP
await_resume() {
  if [[ -e $HOLD/$1 ]] && ! systemctl start "$RESUME" && [[ -e $HOLD/$1 ]]; then
    journalctl -u "$RESUME" -n 10 --no-pager -o cat || :
    fail "The old data could not be put back, so the services stay stopped. Mend that, then: systemctl start $RESUME"
  fi
  [[ ! -s $RUN/unstarted ]] || fail "$(<"$RUN/unstarted")"
}
