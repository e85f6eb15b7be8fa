# shellcheck shell=bash
# Runs a phase's steps: each in a process group of its own, under the phase lock and the deadline.
# A step's routine looks first, and calls `will_change` before it changes anything.

set -u -o pipefail
umask 022
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C.UTF-8
# Tests of the runner point FORGE_ROOT at a scratch folder.
RUN=${FORGE_ROOT:-}/run/forge
STATE=${FORGE_ROOT:-}/var/lib/forge

# begin_phase MODE SECONDS|cap SSH_CONNECTION NAME
begin_phase() {
  mode=$1 limit=$2 phase_name=$4 failures=0 interrupted=no
  read -r client_address _ _ arrival_port <<<"$3"
  cd / && work=$(mktemp -d "${RUN%/*}/forge-work.XXXXXX") || exit 1
  trap 'join_parallel; rm -rf "$work"' EXIT
  trap 'interrupted=yes' HUP INT TERM
  begin_report
  read_clock
  own_deadline=$((now + ${limit/cap/1800}))
  if [[ $mode == apply ]]; then
    mkdir -p "$RUN" "$STATE/pending" "$STATE/operators"
    [[ ! $client_address =~ ^[0-9a-f.:]+$ ]] || touch "$STATE/operators/$client_address"
    find "$STATE/operators" -type f -mtime +30 -delete
  fi
  [[ $limit != cap ]] || { take_lock && keep_transcript; }
}

# An engine that is interrupted throws the phase's report away, so a copy stays here.
keep_transcript() {
  transcript=$RUN/transcript
  (umask 077 && printf '%s\n' "$phase_name" >"$transcript") 2>/dev/null || transcript=
}

end_phase() { join_parallel && ((failures == 0)); }

# Opens a background job of steps. It shares the lock and the deadline, and its report waits for `join_parallel`.
run_parallel() {
  trap 'interrupted=yes' HUP INT TERM
  work=$(mktemp -d "$work/parallel.XXXXXX") || exit 1
  transcript='' output_budget=$((output_budget / 2))
}

track_parallel() { parallel_job=$1 output_budget=$((output_budget / 2)); }

# Waits for the parallel steps and reports them, also when the phase has failed or lost its connection.
join_parallel() {
  local job=${parallel_job:-} code=0
  [[ -n $job ]] || return 0
  parallel_job=
  while :; do
    [[ $interrupted == no ]] || kill -TERM "$job" 2>/dev/null
    wait "$job"
    code=$?
    kill -0 "$job" 2>/dev/null || break
  done
  [[ -z ${transcript:-} ]] || cat "$work/parallel" >>"$transcript" 2>/dev/null
  cat "$work/parallel"
  return "$code"
}

# Seconds since boot, which setting the time does not move.
read_clock() { IFS=. read -r now _ </proc/uptime; }

# Sets `left`, the seconds until the deadline, which another connection may move at any time.
read_time_left() {
  local deadline=$own_deadline
  [[ $limit != cap || ! -s $RUN/deadline ]] || read -r deadline <"$RUN/deadline"
  read_clock
  left=$((deadline - now))
}

time_is_up() {
  read_time_left
  ((left <= 0)) || [[ $interrupted == yes ]]
}

# While waiting, it holds $RUN/queue. An earlier phase that lost its connection sees that, and stops retrying.
take_lock() {
  exec 9>"$RUN/lock"
  flock -n 9 && return
  exec 8>"$RUN/queue"
  flock -s 8
  until flock -w 1 9 || time_is_up; do :; done
  exec 8>&-
  flock -n 9 || step lock fail "An earlier phase is still running on this server."
}

# step ID ROUTINE ARGUMENT...
step() {
  local id=$1 started=${EPOCHREALTIME/[.,]/} code status=ok
  shift
  [[ ! -e $work/acted && ! -e $work/drifted ]] || rm -f "$work/acted" "$work/drifted"
  : >"$work/output" && : >"$work/facts" && : >"$work/warnings"
  report "step $id"
  supervise "$@"
  code=$?
  [[ ! -e $work/acted ]] || status=changed
  [[ ! -e $work/drifted ]] || status=drifted
  ((code == 0)) || status=failed failures=$((failures + 1))
  local elapsed=$(((${EPOCHREALTIME/[.,]/} - started) / 1000))
  report_step "$status" "$code" "$((elapsed < 0 ? 0 : elapsed))"
  ((code == 0)) || [[ $mode == check && $code != 124 ]] || exit "$code"
}

supervise() {
  local pid nap ended code
  if ! time_is_up; then
    set -m
    # The lock's descriptor is closed, so that no daemon inherits it.
    (in_step "$@") >>"$work/output" 2>&1 9>&- &
    pid=$!
    set +m
    until time_is_up && [[ ! -e $work/shielded ]]; do
      sleep 0.2 >/dev/null 2>&1 9>&- &
      nap=$! ended=
      wait -n -p ended "$pid" "$nap" 2>/dev/null
      code=$?
      [[ ${ended:-} != "$pid" ]] || return "$code"
      kill -0 "$pid" 2>/dev/null || { wait "$pid"; return; }
    done
    stop_group "$pid" 2>/dev/null
  fi
  if [[ $interrupted == yes ]]; then
    echo "Stopped by a signal."
  elif [[ $limit == cap ]]; then
    echo "Stopped: the run was interrupted, or the wall-clock cap ran out."
  else
    echo "Stopped: this phase's $limit seconds ran out."
  fi >>"$work/output"
  return 124
}

in_step() {
  set -eE
  step_shell=$BASH_SUBSHELL
  trap 'name_failure $? "$BASH_COMMAND"' ERR
  "$@"
}

# The command is shown as it is written, so no value is in it.
name_failure() {
  ((BASH_SUBSHELL != step_shell)) || [[ $2 == return* || $2 == *'"$@"'* ]] || echo "Exit $1 from: $2" >&2
}

# Gives the group three seconds to end by itself, and as long as it needs for what is shielded.
stop_group() {
  local grace=30
  kill -TERM -- "-$1"
  while kill -0 -- "-$1" && ((grace > 0)); do
    sleep 0.1
    [[ -e $work/shielded ]] || grace=$((grace - 1))
  done
  kill -KILL -- "-$1"
  wait "$1"
}

# Runs a program that neither the deadline nor a lost connection may interrupt.
shielded() {
  local code=0
  : >"$work/shielded"
  setsid -w "$@" || code=$?
  rm -f "$work/shielded"
  return "$code"
}

# Says what is wrong. In check mode that ends the step; otherwise the step goes on to put it right.
will_change() {
  if [[ $mode == check ]]; then
    finding "$@"
    exit 0
  fi
  printf '%s\n' "$@"
  : >"$work/acted"
}

finding() {
  printf '%s\n' "$@"
  : >"$work/drifted"
}

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

fact() { printf '%s %s\n' "$1" "$2" >>"$work/facts"; }

warn() { printf '%s\n' "$1" >>"$work/warnings"; }

decode() { printf %s "$1" | base64 -d; }

# Writes a pending mark before a file changes. The step that reloads the service removes it, even in a later run.
notify() { [[ -z ${1:-} ]] || { : >"$STATE/pending/$1" && sync "$STATE/pending"; }; }

is_pending() { [[ -e $STATE/pending/$1 ]]; }

settled() { rm -f "$STATE/pending/$1"; }

# Whether the first argument is among the others.
is_among() {
  local item
  for item in "${@:2}"; do [[ $item != "$1" ]] || return 0; done
  return 1
}

came_in_as_ops_on() { [[ $arrival_port == "$1" && ${SUDO_USER:-} == ops ]]; }
