# shellcheck shell=bash
# The marker that says the baseline is in place, and which baseline that is.

MARKER=/etc/forge/onboarded

write_marker() {
  echo "$1" >"$work/wanted"
  put_file "$MARKER" 0644 plain
}

# renew_marker FINGERPRINT OVERLAY_DIGEST: the phases have brought all but the user's overlay up to date.
renew_marker() {
  [[ -s /etc/forge/overlay ]] || fail "First boot never finished on this server. Replace it."
  if [[ $(</etc/forge/overlay) == "$2" ]]; then
    write_marker "$1"
  else
    warn "cloudInit.overlay has changed since this server first booted, and only a new server would run it."
  fi
}

require_marker() {
  [[ -s $MARKER ]] || fail "$MARKER is missing, so this server is not known to be hardened. Run: hiveforge up --repair"
  [[ ! -e $STATE/moved ]] || fail "This server's data has moved to another, so its services stay stopped. Finish or abandon that with: hiveforge move"
}
