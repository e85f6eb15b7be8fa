# shellcheck shell=bash
# Fits the baseline's files to a server that already exists. A `wanted_` routine prints the text that a file should have.
# FILE is the usual four words, and each NAME is a setting that is left out if the server's owner has chosen it.

# wanted_drop_in off|keep FILE NAME...: the first argument is for root's login by key.
wanted_drop_in() {
  local chosen=''
  (($# == 5)) || chosen=$(sshd_lines /etc/ssh/sshd_config "" | cut -f 2)
  decode "$5" | sed "s/^PermitRootLogin .*/PermitRootLogin $(root_login "$1")/" | without_chosen "$chosen" "${@:6}"
}

# On a server that someone else made, root keeps a login by key if it has one, and never gains one.
root_login() {
  [[ $1 == keep ]] || { echo no && return; }
  case $(sshd -T 2>/dev/null | sed -n 's/^permitrootlogin //p') in
    no) echo no ;;
    forced-commands-only) echo forced-commands-only ;;
    *) echo prohibit-password ;;
  esac
}

# wanted_sysctl FILE NAME...: a stricter ptrace_scope goes into the file, which would otherwise lower it at the next boot.
wanted_sysctl() {
  local scope chosen=''
  scope=$(grep -sx '[23]' /proc/sys/kernel/yama/ptrace_scope || echo 1)
  (($# == 4)) || chosen=$(grep -sh '^[^#;]*=' "${FORGE_ROOT:-}/etc/sysctl.conf" /etc/sysctl.d/*.conf --exclude="${1##*/}" |
    sed -E 's/^\s*-?//; s/\s*=.*//; s|/|.|g' || :)
  decode "$4" | sed "/ptrace_scope=/s/=1\$/=$scope/" | without_chosen "$chosen" "${@:5}"
}

# wanted_modules FILE NAME...: a module that was once left alone stays so, also after a boot that has not yet loaded it.
wanted_modules() {
  local chosen='' name
  if (($# > 4)); then
    chosen=$(grep -sho '^\s*\w\+' "${FORGE_ROOT:-}"/{proc/modules,etc/modules,etc/modules-load.d/*.conf} || :)
    for name in "${@:5}"; do ! grep -qsx "# In use: $name" "$1" || chosen+=" $name"; done
    for name in "${@:5}"; do ! grep -qw "$name" <<<"$chosen" || echo "# In use: $name"; done
  fi
  decode "$4" | without_chosen "$chosen" "${@:5}"
}

# without_chosen "CHOSEN..." NAME...: copies its input, but for the lines that set a name which is in both lists.
without_chosen() {
  local chosen=" ${1//[[:space:]]/ } " names=" ${*:2} " line name
  while IFS= read -r line; do
    [[ $line =~ ^\ *(install\ )?([^ =]+) ]] && name=${BASH_REMATCH[2]} || name=
    [[ -n $name && $names == *" $name "* && ${chosen,,} == *" ${name,,} "* ]] || printf '%s\n' "$line"
  done
}

# ensure_fitted_file ROUTINE FILE NAME...: the routine is one of the `wanted_` ones above.
ensure_fitted_file() {
  "$@" >"$work/wanted"
  put_file "$2" "$3" "$4"
}
