# shellcheck shell=bash
# Brings the app's images to the server, and notes them so that host/release/images.py can remove them later.

RELEASES=$STATE/releases

last_release() { find "$RELEASES" -maxdepth 1 -name '[0-9]*' 2>/dev/null | sort -V | tail -n 1 || :; }

# A fact for each service of the last healthy release: its image, by tag and digest.
report_release_images() {
  local last service image
  last=$(last_release)
  [[ -n $last ]] || return 0
  jq -r '.images | to_entries[] | "\(.key) \(.value.full)"' "$last/record.json" |
    while read -r service image; do fact "image:$service" "$image"; done
}

image_id() { docker image inspect -f '{{.Id}}' -- "$1"; }

note_pulled() { echo "$(image_id "$1") $1" >>"$RELEASES/pulled"; }

# pull_app_images LIST [REGISTRY USER PASSWORD]...: the file LIST has lines of IMAGE PLATFORM|- PULL_POLICY.
pull_app_images() {
  local image platform policy before id
  while read -r image platform policy; do
    if has_image "$image" && [[ $policy =~ ^(missing|if_not_present|never|build)$ ]]; then continue; fi
    [[ $policy != never ]] || fail "$image is not on this server, and its pull_policy is never. Remove that, or list the image in app.localImages."
    before=$(docker image ls -aq --no-trunc)
    pull_app_image "$image" "$platform" "${@:2}" </dev/null
    id=$(image_id "$image")
    [[ $before != *"$id"* ]] || continue
    will_change "Pulled $image."
    note_pulled "$image"
  done <"$1"
}

# pull_app_image IMAGE PLATFORM|- [REGISTRY USER PASSWORD]...
pull_app_image() {
  local i image=$1 options=(-q) docker=(docker) registry=docker.io
  [[ $2 == - ]] || options+=(--platform "$2")
  [[ ! $image =~ ^([^/]*[.:][^/]*|localhost)/ ]] || registry=${BASH_REMATCH[1]}
  if [[ $2 == - ]] && ! has_image "$image"; then
    prefer_copies "$image"
    ! has_image "$image" || return 0
  fi
  for ((i = 3; i < $#; i += 3)); do
    [[ ${!i} == "$registry" ]] || continue
    # In the phase's own folder, which is in memory, so that no password reaches the disk.
    docker+=(--config "$work/logins")
    despite_network log_in "${@:i:3}" >/dev/null ||
      fail "$(<"$work/answer")" "Could not log in to $registry, so nothing was changed. Check app.registries."
  done
  despite_network "${docker[@]}" pull "${options[@]}" -- "$image" && return
  ! met_hub_limit || fail_for_hub_limit "Name a copy of the image in another registry, or run again later, or give your login to docker.io in app.registries."
  fail "Could not pull $image, so nothing was changed. Check its name, and that app.registries has a login that may read it if it is private."
}

log_in() { decode "$3" | docker --config "$work/logins" login --username "$2" --password-stdin "$1"; }

# ensure_image IMAGE REGISTRY here|elsewhere USER PASSWORD
ensure_image() {
  ! has_image "$1" || return 0
  will_change "$1 is not on this server."
  [[ $1 != *'$'* ]] || fail "The name of $1 has a variable that is secret or not set. Set it in app.env."
  # The registry's DNS record may not exist yet, and a resolver would cache the miss.
  [[ $3 == elsewhere ]] || grep -qsF "$2" /etc/caddy/Caddyfile ||
    fail "This tenant's registry is not up yet, so it cannot hold $1. List it in app.localImages, or push it first."
  keep_trying pull_image "$@" || fail "Could not pull $1."
  note_pulled "$1"
}

# The login lives in the phase's own folder, so that no password stays on disk and root's own logins are left alone.
pull_image() {
  local docker=(docker --config "$work/docker") answer
  if answer=$({ decode "$5" | "${docker[@]}" login --username "$4" --password-stdin "$2" && "${docker[@]}" pull -q "$1"; } 2>&1); then
    return 0
  fi
  # What comes before is Docker's warning about the stored password.
  answer=${answer##*Login Succeeded?}
  [[ ! $answer =~ manifest\ unknown|name\ unknown|not\ found|nauthorized|invalid\ reference ]] || fail_no_retry "$answer"
  echo "$answer"
  resolvectl flush-caches &>/dev/null
  return 1
}

# An entry of app.localImages has a file, named after its id, with a line of ID NAME for each image that it held.
has_local_image() {
  local id
  [[ -s $RELEASES/loaded/$1 ]] || return 1
  while read -r id _; do has_image "$id" || return 1; done <"$RELEASES/loaded/$1"
}

report_local_images() {
  local id
  systemctl start docker
  for id; do ! has_local_image "$id" || fact "$id" here; done
}

# load_local_image ID: from descriptor 6.
load_local_image() {
  local name
  will_change "Loading the image."
  docker load -q <&6 >"$work/loaded"
  sed -n 's/^Loaded image: //p' "$work/loaded" >"$work/names"
  [[ -s $work/names ]] || fail "No image in this archive has a name. Save it by its name, as in \"docker save -o app.tar app:1.0\"."
  install -d -m 0700 "$RELEASES" "$RELEASES/loaded"
  while read -r name; do echo "$(image_id "$name") $name"; done <"$work/names" | tee -a "$RELEASES/pulled" >"$work/lines"
  install -m 0600 "$work/lines" "$RELEASES/loaded/$1"
}

# ensure_local_image ID SOURCE: a later image may have taken its name since it was loaded.
ensure_local_image() {
  local id name
  if ! has_local_image "$1"; then
    will_change "$2 is not on this server."
    fail "Run again from the machine that has $2."
  fi
  while read -r id name; do
    [[ $(image_id "$name" 2>/dev/null) != "$id" ]] || continue
    will_change "$name is not the image from $2."
    docker tag "$id" "$name"
  done <"$RELEASES/loaded/$1"
}
