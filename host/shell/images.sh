# shellcheck shell=bash
# Pulling container images.

# pull_copy IMAGE: Docker Hub limits the pulls of an address, which a cloud's customers may share. The makers of these
# images push them to ghcr.io too. The copy takes the name that was asked for, so no compose file has to change.
pull_copy() {
  has_copy "$1" && docker pull -q -- "ghcr.io/${1#docker.io/}" && docker tag -- "ghcr.io/${1#docker.io/}" "$1"
}

has_copy() { [[ $1 =~ ^(docker\.io/)?(ctfd/ctfd|distribution/distribution)(:[[:alnum:]_.-]+)?$ ]]; }

has_image() { docker image inspect -- "$1" &>/dev/null; }

# prefer_copies IMAGE...: what cannot be had from ghcr.io is left to a pull from Docker Hub.
prefer_copies() {
  local image
  for image; do
    if ! has_copy "$image" || has_image "$image"; then continue; fi
    despite_network pull_copy "$image" || echo "ghcr.io did not give $image, so Docker Hub is asked."
  done
}

# Two more tries after an error of the network or of a registry's server. A registry that is out of reach for good then
# fails the step in seconds, not at the cap.
despite_network() {
  local pause passing='dial tcp|(i/o |handshake |Client.)timeout|deadline exceeded|connection (reset|refused)|\bEOF\b|status:? (code )?50[0234]|toomanyrequests'
  for pause in 2 5; do
    ! "$@" 2>&1 | tee "$work/answer" || return 0
    read_time_left
    if ((left <= pause + 7)) || met_hub_limit || ! grep -qiE "$passing" "$work/answer"; then return 1; fi
    echo "That looks like the network. Trying again in $pause seconds."
    sleep "$pause"
  done
  "$@" 2>&1 | tee "$work/answer"
}

# Whether the last try of `despite_network` met Docker Hub's limit, which lasts for hours.
met_hub_limit() { grep -qsiE 'pull rate limit|docker.com/increase-rate-limit' "$work/answer"; }

# fail_for_hub_limit FIX: tenants/up/retry-after-rate-limit.ts knows the failure by this last line.
fail_for_hub_limit() { fail "Docker Hub's limit on pulls is used up for this server's address, for up to six hours. $1"; }
