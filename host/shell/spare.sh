# shellcheck shell=bash
# Stocks a spare, and makes it a tenant's.

# hold_image IMAGE
hold_image() {
  ! has_image "$1" || return 0
  will_change "$1 is not on this server."
  prefer_copies "$1"
  if has_image "$1" || despite_network docker pull -q -- "$1"; then return 0; fi
  ! met_hub_limit || fail_for_hub_limit "Name a copy of $1 in another registry, or fill again later."
  fail "Could not pull $1. A spare has no login to any registry."
}

# rename_server OLD NEW OLD_IN_CLOUD NEW_IN_CLOUD: a cloud may have put its own name for the server into /etc/hosts.
rename_server() {
  will_change "This server is named $1."
  sed "s/\\b$3\\b/$4/g; s/\\b$1\\b/$2/g" /etc/hosts >"$work/wanted"
  replace_file /etc/hosts 0644
  echo "$2" >"$work/wanted"
  replace_file /etc/hostname 0644
  hostname "$2"
}

# pull_again IMAGE...: a tag may have moved while the spare waited. If it cannot be pulled now, the one at hand stays.
pull_again() {
  local image old
  for image; do
    old=$(docker image inspect -f '{{.Id}}' -- "$image") || continue
    pull_copy "$image" || docker pull -q -- "$image" || continue
    [[ $(docker image inspect -f '{{.Id}}' -- "$image") != "$old" ]] || continue
    will_change "$image has a newer version."
    docker image rm "$old" >/dev/null || :
  done
}

# catch_up IMAGE...: fetches what a first boot would fetch now, and leaves its notes for the system phase.
catch_up() {
  pull_again "$@" &
  rm -f "$RUN/upgraded"
  refresh_lists
  touch "$RUN/fresh-lists"
  local names
  names=$(would 'Inst|Remv' --autoremove dist-upgrade)
  [[ -n $names ]] || touch "$RUN/upgraded"
  wait
}
