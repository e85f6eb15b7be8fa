# shellcheck shell=bash
# Files and folders. A file argument is four words: PATH MODE plain|secret BASE64.

# ensure_file FILE [NOTIFIES]
ensure_file() {
  decode "$4" >"$work/wanted"
  put_file "$1" "$2" "$3" "${5:-}"
}

# put_file PATH MODE plain|secret [NOTIFIES]: makes the file hold what $work/wanted does.
put_file() {
  file_differs "$1" "$2" "$3" || return 0
  will_change "$difference"
  notify "${4:-}"
  replace_file "$1" "$2"
}

# file_differs PATH MODE plain|secret: sets `difference` to how the file differs from $work/wanted.
file_differs() {
  if [[ ! -f $1 ]]; then
    difference="$1 is missing."
  elif ! cmp -s "$1" "$work/wanted"; then
    difference="$1 differs."
    [[ $3 == secret ]] || difference+=$'\n'$(diff -u --label "$1" --label wanted "$1" "$work/wanted" || :)
  elif [[ $(stat -Lc '%04a %u' "$1") != "$2 $EUID" ]]; then
    difference="$1 has mode and owner $(stat -Lc '%04a %U' "$1"), not $2 root."
  else
    return 1
  fi
}

# replace_file PATH MODE [OWNER]: a reader, or a crash, finds either the old file or the whole of $work/wanted.
replace_file() {
  local staged=${1%/*}/.${1##*/}.forge~
  mkdir -p "${1%/*}"
  install -m "$2" -o "${3:-$EUID}" ${3:+-g "$(id -g "$3")"} "$work/wanted" "$staged"
  sync "$staged"
  mv -fT "$staged" "$1"
}

# ensure_absent PATH [NOTIFIES]
ensure_absent() {
  [[ -e $1 ]] || return 0
  will_change "$1 is no longer wanted."
  notify "${2:-}"
  rm -f "$1"
}

ensure_all_absent() {
  local path
  for path; do ensure_absent "$path"; done
}

# ensure_directory PATH MODE
ensure_directory() {
  [[ ! -d $1 || $(stat -Lc %04a "$1") != "$2" ]] || return 0
  will_change "$1 is not a folder of mode $2."
  mkdir -p "$1"
  chmod "0$2" "$1"
}

# claim PATH [PACKAGE]: refuses to take over a file that the server's owner wrote, rather than we or the package.
claim() {
  local record=$STATE/claimed/${1//\//_}
  [[ ! -e $record ]] || return 0
  ! is_someone_elses "$@" || fail "$(move_it_away "$1")"
  [[ $mode == check ]] || install -D /dev/null "$record"
}

# is_someone_elses PATH [PACKAGE]
is_someone_elses() {
  local shipped
  if [[ ! -s $1 ]] || grep -q '^# Managed by hiveforge' "$1"; then return 1; fi
  shipped=$(dpkg-query -Wf '${Conffiles}\n' "${2:-dpkg}" 2>/dev/null | awk -v path="$1" '$1 == path { print $2 }' || :)
  [[ $(md5sum <"$1") != "$shipped  -" ]]
}

move_it_away() { echo "$1 was written by someone else, and hiveforge would replace it. Move it away, then run again."; }
