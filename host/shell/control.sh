# shellcheck shell=bash
# Steps that talk to a phase which runs on another connection.

set_deadline() {
  # A new deadline means that a phase is about to start. The old transcript is removed, so that it is not taken for that one's.
  (($1 == 0)) || rm -f "$RUN/transcript"
  read_clock
  echo "$((now + $1))" >"$RUN/deadline.$$"
  mv -f "$RUN/deadline.$$" "$RUN/deadline"
}

show_transcript() {
  [[ ! -s $RUN/transcript ]] || fact transcript "$(base64 -w0 "$RUN/transcript")"
}

# The move of sshd renames the same file when it times out, so only one of the confirmation and the timeout succeeds.
confirm_move() {
  came_in_as_ops_on "$1" || return 0
  mv "$RUN/move-waiting-$1" "$RUN/move-confirmed" 2>/dev/null || return 0
  will_change "A login as ops came in on port $1."
}

# It also ends when the hardening phase releases its lock, in case that phase never starts a move.
await_move() {
  local idle=0
  until compgen -G "$RUN/move-waiting-*" >/dev/null; do
    if flock -n -s "$RUN/lock" true; then idle=$((idle + 1)); else idle=0; fi
    ((idle < 150)) || fail "No move of sshd began."
    sleep 0.2
  done
}
