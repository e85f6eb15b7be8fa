# shellcheck shell=bash
# A command in a container. Its words go through a file, since sudo would write them to the server's journal.

# prepare_exec FILE PROJECT SERVICE WORDS OPTION...: writes the arguments of `docker exec`, each ended by a NUL.
prepare_exec() {
  local container
  container=$(docker ps --filter "label=com.docker.compose.project=$2" --filter "label=com.docker.compose.service=$3" \
    --filter label=com.docker.compose.oneoff=False --filter status=running --format '{{.ID}}' | tail -n 1)
  [[ -n $container ]] || fail "The service $3 has no running container. \"hiveforge logs\" may say why."
  install -d -m 0700 "${1%/*}"
  find "${1%/*}" -type f -mmin +5 -delete
  { printf '%s\0' "${@:5}" -- "$container" && decode "$4"; } >"$1"
}

# stop_exec NAME=VALUE: ends the processes that have this variable. Docker leaves them running when its client goes.
stop_exec() {
  local signal found
  for signal in TERM KILL; do
    mapfile -t found < <(grep -lszxF "$1" /proc/[0-9]*/environ | cut -d / -f 3)
    ((${#found[@]} > 0)) || return 0
    will_change "Sending $signal to the command."
    kill "-$signal" "${found[@]}" 2>/dev/null || :
    timeout 5 tail -s 0.1 "--pid=${found[0]}" -f /dev/null || :
  done
}
