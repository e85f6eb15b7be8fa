#!/bin/bash
# Ends the hold of a backup or a restore, however that ended, a power cut included: undoes a swap that was not
# committed, thaws what was frozen, and starts what was stopped.
set -eu
# Tests point FORGE_ROOT at a scratch folder.
run=${FORGE_ROOT:-}/run/forge
hold=${FORGE_ROOT:-}/var/lib/forge/hold

mkdir -p "$run"
exec 5>"$run/hold"
flock 5
[[ -d $hold ]] || exit 0
if [[ -e $run/frozen ]]; then
  while read -r switch; do
    if [[ $switch == */freezer.state ]]; then thawed=THAWED; else thawed=0; fi
    [[ ! -e $switch ]] || echo "$thawed" >"$switch" || :
  done <"$run/frozen"
  rm "$run/frozen"
fi
touch "$hold/containers" "$hold/units"
mapfile -t containers <"$hold/containers"
mapfile -t units <"$hold/units"

if [[ -e $hold/swaps ]]; then
  # After a reboot the containers are running again, on data that is only half swapped.
  ((${#containers[@]} == 0)) || docker stop "${containers[@]}" || :
  ((${#units[@]} == 0)) || systemctl stop "${units[@]}" || :
  while IFS= read -rd '' path && IFS= read -rd '' new && IFS= read -rd '' old; do
    if [[ -e $path && ! -e $new ]]; then mv -T "$path" "$new"; fi
    if [[ -e $old ]]; then mv -T "$old" "$path"; fi
  done <"$hold/swaps"
  sync
  rm "$hold/swaps"
fi

# A container that has since been replaced no longer exists, which is no error.
start_container() {
  local found
  found=$(docker ps -aq --filter "id=$1") && { [[ -z $found ]] || docker start "$1"; }
}

persist() {
  local answer
  for _ in 1 2 3; do
    answer=$("$@" 2>&1) && return
    sleep 2
  done
  echo "Could not start ${!#} again: $answer" | tee -a "$run/unstarted"
}

for container in "${containers[@]}"; do persist start_container "$container"; done
for unit in "${units[@]}"; do persist systemctl start "$unit"; done
rm -r "$hold"
