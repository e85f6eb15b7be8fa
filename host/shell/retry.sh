# shellcheck shell=bash
# Waiting for something that takes a while to come up.

# Runs a routine until it passes, and shows its last output. It gives up a little before the deadline, which leaves
# time to gather evidence; at once in check mode, or if the routine calls `fail_no_retry`; and when a later run is waiting.
keep_trying() {
  local code tries=0
  while :; do
    code=0
    ("$@") >"$work/attempt" 2>&1 || code=$?
    [[ $code != 0 && $code != 111 && $mode == apply ]] || break
    read_time_left
    if ((left <= 7)); then
      echo "Still so when the run was interrupted or the wall-clock cap ran out." >>"$work/attempt"
      break
    fi
    flock -n "$RUN/queue" true || break
    if ((++tries < 20)); then sleep 0.1; else sleep 0.5; fi
  done
  cat "$work/attempt"
  return "$((code != 0))"
}

fail_no_retry() {
  printf '%s\n' "$@"
  exit 111
}

# The state and last log lines of a Compose project's containers.
show_containers() {
  local name state
  timeout 2 docker ps -a --filter "label=com.docker.compose.project=$1" --format '{{.Names}} {{.Status}}' |
    while read -r name state; do
      echo "Container $name ($state), last lines of its log:"
      timeout 2 docker logs --tail 15 "$name" 2>&1 || :
    done || :
}
