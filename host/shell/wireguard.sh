# shellcheck shell=bash
# The VPN. Its private key is made here and never leaves.

# ensure_vpn_key KEY_PATH CONFIG_PATH [RETIRED_PUBLIC_KEY...]
ensure_vpn_key() {
  claim "$2"
  if [[ ! -s $1 ]]; then
    will_change "The VPN has no key file."
    # Peers know the key that is in use, so it is kept if only its file was lost.
    sed -n 's/^PrivateKey = //p' "$2" >"$work/wanted" 2>/dev/null || :
    [[ -s $work/wanted ]] || printf '%s\n' "$(wg genkey)" >"$work/wanted"
    replace_file "$1" 0600
  fi
  if is_among "$(wg pubkey <"$1")" "${@:3}"; then
    will_change "The VPN has a key that was rotated."
    wg genkey >"$work/wanted"
    replace_file "$1" 0600
    warn "The VPN has a new key. In each peer's configuration, set PublicKey = $(wg pubkey <"$1")"
  fi
  report_vpn_key "$1"
}

# report_vpn_key KEY_PATH
report_vpn_key() {
  local public
  [[ -s $1 ]] || return 0
  public=$(wg pubkey <"$1")
  fact vpnPublicKey "$public"
}

# ensure_vpn_config FILE KEY_PATH UNIT
ensure_vpn_config() {
  local line
  [[ -s $5 ]] || will_change "The VPN has no key file."
  decode "$4" | while IFS= read -r line; do
    printf '%s\n' "$line"
    [[ $line != '[Interface]' ]] || printf 'PrivateKey = %s\n' "$(<"$5")"
  done >"$work/wanted"
  put_file "$1" "$2" secret "$6"
}
