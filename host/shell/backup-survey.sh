# shellcheck shell=bash
# Finds where a server's data lies. host/backup/places.ts reads the facts.

# survey_project PROJECT
survey_project() {
  local owned="label=com.docker.compose.project=$1" id volume
  docker ps -aq --filter "$owned" --filter label=com.docker.compose.oneoff=False >"$work/containers"
  docker volume ls -q --filter "$owned" >"$work/volumes"
  while read -r id; do
    docker container inspect "$id" >"$work/container"
    jq -ac '.[0] | (.Config.Labels | .["com.docker.compose.service"] + "-" + .["com.docker.compose.container-number"]) as $name
      | {name: $name, mounts: [.Mounts[] | {type: .Type, volume: .Name, source: .Source, target: .Destination, isReadOnly: (.RW | not)}]}' \
      "$work/container" >"$work/found"
    fact "container:$id" "$(<"$work/found")"
    jq -r '.mounts[].volume // empty' "$work/found" >>"$work/volumes"
  done <"$work/containers"
  # A volume's options may hold a password, so this reports only whether it has any.
  sort -u "$work/volumes" | while read -r volume; do
    docker volume inspect "$volume" |
      jq -ac '.[0] | {name: .Name, path: .Mountpoint, isPlain: (.Driver == "local" and .Options.type == null)}' >"$work/found"
    fact "volume:$volume" "$(<"$work/found")"
  done
}

# survey_former_app PROJECT FOLDER: only a server that once ran the app has its folder.
survey_former_app() {
  [[ -d $2 ]] && command -v docker >/dev/null || return 0
  survey_project "$1"
}

# survey_former_paths KIND PATH [KIND PATH]...
survey_former_paths() {
  while (($# > 0)); do
    [[ ! -e $2 || -z $(ls -A "$2") ]] || fact "former:$1" "$2"
    shift 2
  done
}

# survey_paths KIND PATH [KIND PATH]...
survey_paths() {
  while (($# > 0)); do
    [[ -e $2 ]] || fact "missing:$1" "$2"
    shift 2
  done
}
