# shellcheck shell=bash
# The part of the path at which the server tells a domain's state that a stranger cannot guess.

# ensure_status_id FILE: the fact is how `status` learns it, with no passphrase and no login.
ensure_status_id() {
  if ! grep -qsxE '[0-9a-f]{32}' "$1"; then
    will_change "$1 has no id."
    od -An -N16 -tx1 /dev/urandom | tr -d ' \n' >"$work/wanted"
    replace_file "$1" 0600
  fi
  fact domainStatusId "$(<"$1")"
}
