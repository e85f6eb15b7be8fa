# shellcheck shell=bash
# The ops user and its keys.

ensure_ops() {
  if ! id ops &>/dev/null; then
    will_change "There is no user ops."
    # So that a run which ends before sudo is granted does not leave what looks like an owner's user.
    install -D /dev/null "$STATE/claimed/ops"
    local group=(--user-group)
    ! getent group ops >/dev/null || group=(--gid ops)
    # No password matches "*", and unlike "!" it does not lock the account for an sshd without PAM.
    useradd --create-home --shell /bin/bash --password '*' "${group[@]}" ops
  fi
  ! runuser -u ops -- sudo -kn bash -c : 2>/dev/null || return 0
  will_change "ops cannot use sudo without a password."
  # The last rule that matches wins, so this file sorts last.
  printf '%s\n' 'Defaults:ops !requiretty' 'ops ALL=(ALL) NOPASSWD:ALL' >"$work/wanted"
  visudo -cqf "$work/wanted"
  replace_file /etc/sudoers.d/zz-forge 0440
  runuser -u ops -- sudo -kn bash -c : || fail "sudo ignores /etc/sudoers.d/zz-forge. Include that folder in /etc/sudoers."
}

# ensure_keys keep|remove KEY...: the first argument says what becomes of keys that do not bear our mark.
ensure_keys() {
  local others=$1 folder path
  shift
  (($# > 0)) || fail "There is no key to give ops, so hardening would lock everyone out."
  id ops &>/dev/null || will_change "There is no user ops."
  folder=$(getent passwd ops | cut -d : -f 6)/.ssh
  path=$folder/authorized_keys
  {
    [[ $others == remove || ! -f $path ]] || grep -v ' (hiveforge)$' "$path" || :
    printf '%s\n' "$@"
  } >"$work/wanted"
  if [[ ! -f $path ]]; then
    will_change "$path is missing."
  elif ! diff -Bu --label "$path" --label wanted <(sort -u "$path") <(sort -u "$work/wanted") >"$work/diff"; then
    will_change "The keys of ops differ." "$(sed -E 's/ AAAA[^ ]*([^ ]{12})/ ...\1/' "$work/diff")"
  elif [[ $(stat -c '%a %U' "$folder" "$path" | xargs) != '700 ops 600 ops' ]]; then
    will_change "$path or its folder has the wrong mode or owner."
  else
    return 0
  fi
  install -d -m 0700 -o ops -g "$(id -g ops)" "$folder"
  replace_file "$path" 0600 ops
}

# add_key KEY: the first half of a rotation. It bears our mark, as those of ensure_keys do.
add_key() {
  local path blob
  path=$(getent passwd ops | cut -d : -f 6)/.ssh/authorized_keys
  read -r _ blob _ <<<"$1"
  ! grep -qF "$blob" "$path" || return 0
  will_change "ops lacks the tenant's new key."
  { grep '' "$path" && printf '%s (hiveforge)\n' "$1"; } >"$work/wanted"
  replace_file "$path" 0600 ops
  sync "${path%/*}"
}

# revoke_keys KEY...: a cloud may have given them to root too.
revoke_keys() {
  local key blob user home path
  for key; do
    read -r _ blob _ <<<"$key"
    while IFS=: read -r user _ _ _ _ home _; do
      path=$home/.ssh/authorized_keys
      if [[ ! -f $path ]] || ! grep -qF "$blob" "$path"; then continue; fi
      will_change "$user has a key that the tenant has retired."
      # As the owner, so that a link in the owner's folder cannot turn this on another's file.
      runuser -u "$user" -- sed -i "\\|$blob|d" "$path"
      sync "$path" "${path%/*}"
    done </etc/passwd
  done
}
