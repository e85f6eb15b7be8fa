# shellcheck shell=bash
# Docker cannot change a network, and Compose does not replace one whose settings differ: v1 refuses, v2 passes over it.

# remove_outdated_networks PROJECT FOLDER [NETWORK=FEATURES]...: removes each network whose label forge.features is not
# as given, so that Compose makes it anew. The containers are only stopped: Compose hands their volumes to the next ones.
remove_outdated_networks() {
  local project=$1 folder=$2 label=com.docker.compose.project id key features wanted pair outdated=() others image
  while IFS='|' read -r id key features; do
    wanted=
    for pair in "${@:3}"; do [[ ${pair%=*} != "$key" ]] || wanted=${pair##*=}; done
    [[ $features == "$wanted" ]] || outdated+=("$id")
  done < <(docker network ls -f "label=$label=$project" \
    --format '{{.Name}}|{{.Label "com.docker.compose.network"}}|{{.Label "forge.features"}}')
  ((${#outdated[@]} > 0)) || return 0
  will_change "These networks do not follow openPorts and app.vpnAccess: ${outdated[*]}"

  local members=(docker ps "${outdated[@]/#/--filter=network=}")
  others=$("${members[@]}" --format "{{.Names}} {{.Label \"$label\"}}" | awk -v own="$project" '$2 != own { print $1 }' | xargs)
  [[ -z $others ]] ||
    fail "These containers are not the app's, and use a network that has to be made anew: $others. Stop them, or take them off it with \"docker network disconnect\", then run again."
  # A pull that fails must not leave the app stopped.
  for image in $(services_in "$folder" 'select(.value.profiles or .value.platform | not) | .value.image' | grep -vF '$'); do
    prefer_copies "$image"
    has_image "$image" || despite_network docker pull -q -- "$image" || ! met_hub_limit ||
      fail_for_hub_limit "Name a copy of the image in another registry, or run again later."
    has_image "$image" || fail "Could not pull $image."
  done
  notify "$project"
  notify "$project-networks"
  "${members[@]}" -q | xargs -r docker stop >/dev/null
  docker network rm "${outdated[@]}" >/dev/null
}
