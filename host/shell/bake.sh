# shellcheck shell=bash
# Fills a builder's disk with what every server made from it would otherwise fetch.

await_builder() {
  command -v cloud-init >/dev/null || fail "This image has no cloud-init, so no tenant could boot from a copy of it."
  cloud-init status --wait >/dev/null 2>&1 || :
  cloud-init status --long || :
  [[ -e $RUN/builder ]] || fail "cloud-init did not run the builder's user-data, so it would not run a tenant's."
  # Until the next boot, so that nothing else is writing to the disk when it is sealed.
  systemctl stop apt-daily.timer apt-daily-upgrade.timer 2>/dev/null || :
}

# ensure_public_image IMAGE
ensure_public_image() {
  if ! has_image "$1"; then
    will_change "$1 is not on this server."
    prefer_copies "$1"
    if ! has_image "$1" && ! despite_network docker pull -q -- "$1"; then
      ! met_hub_limit || fail_for_hub_limit "Name a copy of $1 in another registry, or bake again later."
      fail "Could not pull $1. A builder has no login to any registry."
    fi
  fi
  docker image inspect --format '{{.Id}}' -- "$1"
}

# stamp_image WRAPPER
stamp_image() {
  will_change "Noting the time and apt's sources."
  "$1" stamp
}
