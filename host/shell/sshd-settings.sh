# shellcheck shell=bash
# Reads sshd's settings.

# sshd_reading FILE SETTINGS [OPTION...]: what `sshd -T` would print if FILE were its only one. sshd insists on a host
# key, so it is given those of SETTINGS, the output of a plain `sshd -T`.
sshd_reading() {
  { sed -n 's/^hostkey \(.*\)/HostKey "\1"/p' <<<"$2" && cat "$1"; } >"$work/sshd-alone"
  sshd -T -f "$work/sshd-alone" "${@:3}"
}

# sshd_lines FILE MATCH: the owner's lines as "MATCH<tab>keyword<tab>VALUE", those of included files too. `sshd -T` shows
# a Match block only to someone who can name a user and an address that it covers.
sshd_lines() {
  local block=$2 keyword value pattern patterns path
  while read -r keyword value; do
    case ${keyword,,} in
      match) block="Match $value" ;;
      include)
        read -ra patterns <<<"${value//\"/}"
        for pattern in "${patterns[@]}"; do
          [[ $pattern == /* ]] || pattern=/etc/ssh/$pattern
          while read -r path; do sshd_lines "$path" "$block"; done < <(compgen -G "$pattern" | grep -v /00-forge || :)
        done
        ;;
      *) printf '%s\t%s\t%s\n' "$block" "${keyword,,}" "$value" ;;
    esac
  done < <(sed -E 's/(^|\s)#.*//; s/^(\s*\w+)\s*=/\1 /; s/\s+/ /g' "$1" && echo)
}
