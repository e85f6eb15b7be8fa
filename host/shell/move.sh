# shellcheck shell=bash
# Installs the program of host/move/program/ on the two servers of a move, runs it, and removes it.

MOVE=$STATE/move
MOVE_PROGRAM=/usr/local/lib/forge/move
MOVE_UNIT=forge-move.service
MOVE_KEY_MARK=forge-move

# write_mover FILE...: into $work/mover, beside the modules of host/release/.
write_mover() {
  mkdir "$work/mover"
  write_program "$work/mover"
  while (($# > 0)); do
    decode "$4" >"$work/mover/${1##*/}"
    shift 4
  done
}

# run_mover FOLDER WORD...: gives the fact `result`, if there is one.
run_mover() {
  python3 -B "$@" 3>"$work/result" || exit
  [[ ! -s $work/result ]] || fact result "$(<"$work/result")"
}

# survey_move SERVICES FILE...
survey_move() {
  local services
  read -ra services <<<"$1"
  write_mover "${@:2}"
  run_mover "$work/mover" survey "${services[@]}"
}

# find_arrivals QUIET_SECONDS ADDRESSES FILE...: it brings the program of host/domains/, as the server's may be older.
find_arrivals() {
  local addresses
  read -ra addresses <<<"$2"
  write_mover "${@:3}"
  python3 -B "$work/mover" arrivals "$work/facts" "$1" "${addresses[@]}"
}

mover() {
  [[ $1 == state ]] || : >"$work/acted"
  run_mover "$MOVE_PROGRAM" "$@"
}

# The old server of a move that never got this far serves, and has nothing to take back.
mover_if_linked() { [[ ! -e $MOVE/key ]] || mover "$@"; }

# install_mover FILE...
install_mover() {
  write_mover "$@"
  install -d -m 0700 "$MOVE"
  if ! diff -r "$work/mover" "$MOVE_PROGRAM" &>/dev/null; then
    will_change "Installing the program that moves the data."
    rm -rf "$MOVE_PROGRAM"
    mkdir -p "${MOVE_PROGRAM%/*}"
    cp -r "$work/mover" "$MOVE_PROGRAM"
  fi
  is_installed rsync || touch "$MOVE/brought-rsync"
  ensure_packages rsync
}

enable_mover() {
  systemctl enable -q "$MOVE_UNIT"
  # A server that loses power in the middle of the switch needs all of this to come back.
  sync -f "$MOVE" "$MOVE_PROGRAM" /etc/systemd/system
}

# forget_other_move HOST_KEY: what was copied to another server says nothing of this one.
forget_other_move() {
  [[ -d $MOVE ]] && ! grep -qsF "$1" "$MOVE/known_hosts" || return 0
  [[ ! -e $STATE/moved ]] || fail "This server's data has moved to another server than the new one."
  remove_mover
}

# make_move_key HOST_KEY: the private half never leaves this server.
make_move_key() {
  echo "new-server $1" >"$work/wanted"
  put_file "$MOVE/known_hosts" 0600 plain
  if [[ ! -e $MOVE/key ]]; then
    will_change "Making a key for this move."
    ssh-keygen -q -t ed25519 -N '' -C '' -f "$work/key"
    cp "$work/key" "$work/wanted"
    replace_file "$MOVE/key" 0600
  fi
  fact publicKey "$(ssh-keygen -yf "$MOVE/key")"
}

# admit_move_key LINE: an empty one only takes away the key that is there.
admit_move_key() {
  local path
  path=$(getent passwd ops | cut -d : -f 6)/.ssh/authorized_keys
  {
    grep -v " $MOVE_KEY_MARK\$" "$path"
    [[ -z $1 ]] || echo "$1 $MOVE_KEY_MARK"
  } >"$work/wanted"
  ! cmp -s "$work/wanted" "$path" || return 0
  will_change "Changing the keys of ops."
  replace_file "$path" 0600 ops
  sync "${path%/*}"
}

# create_app created|existing SETTINGS_FILE [REGISTRY USER PASSWORD]...: in the place of `ensure_release`.
create_app() {
  decode "$5" >"$RELEASES/next/settings.json"
  # The app keeps the images that it ran, whatever its pull_policy.
  releaser images | awk '{ print $1, $2, "missing" }' | sort -u >"$work/images"
  pull_app_images "$work/images" "${@:6}"
  mover create
}

prepare_switch() {
  [[ -d /opt/forge/app && ! -e $STATE/moved ]] || return 0
  finish_earlier_work
  open_a_connection_per_request
}

remove_mover() {
  [[ -d $MOVE ]] || return 0
  will_change "Removing what the move brought."
  [[ ! -e $MOVE/settings.json ]] || mover leave
  admit_move_key ''
  rm -f "$MOVE/key" "$MOVE/settings.json"
  if [[ -e /etc/systemd/system/$MOVE_UNIT ]]; then
    systemctl disable -q --no-reload --now "$MOVE_UNIT"
    rm "/etc/systemd/system/$MOVE_UNIT"
    systemctl daemon-reload
  fi
  [[ ! -e $MOVE/brought-rsync ]] || when_unlocked shielded "${APT[@]}" purge --autoremove rsync
  rm -rf "$MOVE_PROGRAM" "$RUN/move" "$MOVE"
}
