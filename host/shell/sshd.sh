# shellcheck shell=bash
# sshd's settings, and the move to a new port or login that cannot lock anyone out.

# ensure_sshd PORT off|keep DROP_IN SOCKET_DROP_IN NAME...: `wanted_drop_in` explains the second argument and the names.
ensure_sshd() {
  local port=$1 root=$2 drop_in=("${@:3:4}") socket=("${@:7:4}") problems=() keyword
  if [[ -e $SSHD_UNDO/run ]]; then
    will_change "An earlier change to sshd was left unfinished."
    shielded bash "$SSHD_UNDO/run"
  fi
  decode "${socket[3]}" | tee "$work/socket" >"$work/wanted"
  ! file_differs "${socket[@]:0:3}" || problems+=("$difference")
  wanted_drop_in "$root" "${drop_in[@]}" "${@:11}" | tee "$work/drop-in" >"$work/wanted"
  ! file_differs "${drop_in[@]:0:3}" || problems+=("$difference")
  for keyword in $(overridden_keywords); do problems+=("sshd does not have our $keyword in force."); done
  [[ $(ssh_ports) == "$port" ]] || problems+=("sshd listens on: $(ssh_ports | xargs)")

  if ((${#problems[@]} > 0)); then
    will_change "${problems[@]}"
    arm_undo
    trap 'exit 143' TERM
    trap 'shielded bash "$SSHD_UNDO/run" && echo "The old settings of sshd and the firewall are back."' EXIT
    ssh_rule_is_first "$port" || allow_ssh_first "$port"
    login_is_proven "$port" || try_move "$port"
    settle_sshd "$port" "${drop_in[0]}" "${socket[0]}"
    trap - EXIT TERM
    disarm_undo
  fi
  fact sshPort "$port"
}

# The keywords of our drop-in whose value in force, for anyone or for ops, is another. sshd spells out both sides.
overridden_keywords() {
  local general
  sed '/^Match /,$d' "$work/drop-in" >"$work/general"
  general=$(sshd -T 2>/dev/null) || { cut -d ' ' -f 1 "$work/general" && return; }
  sshd_reading "$work/general" "$general" >"$work/meant" 2>/dev/null || :
  sshd -T -C "user=ops,host=client,addr=${client_address:-127.0.0.1}" >"$work/for-ops" 2>/dev/null || :
  awk 'part < 4 { if (!seen[part, $0]++) lines[part, $1] = lines[part, $1] $0; next }
    { key = tolower($1) } lines[1, key] != lines[2, key] || lines[1, key] != lines[3, key] { print $1 }' \
    part=1 "$work/meant" part=2 - part=3 "$work/for-ops" part=4 "$work/general" <<<"$general"
}

# Whether this connection already uses the port and the login that the new settings require.
login_is_proven() {
  came_in_as_ops_on "$1" || return 1
  [[ $(getent shadow ops | cut -d : -f 2) == [*!]* ]] ||
    [[ $(sshd -T | grep -cxE '(password|kbdinteractive)authentication no') == 2 ]]
}

sshd_files() { find /etc/ssh/sshd_config /etc/ssh/sshd_config.d -maxdepth 1 \( -name sshd_config -o -name '*.conf' \) ! -name '00-forge*' -type f; }

# Makes sshd read drop-ins, and leaves the choice of port to Port lines.
prepare_sshd_files() {
  grep -qiE '^\s*Include\s+(/etc/ssh/)?sshd_config\.d/\*' /etc/ssh/sshd_config ||
    sed -i '1i Include /etc/ssh/sshd_config.d/*.conf' /etc/ssh/sshd_config
  sshd_files | xargs -d '\n' sed -i -E 's/^(\s*ListenAddress\s+)(\[[^]]*\]|[^: ]+):[0-9]+/\1\2/I'
}

# Opens the new port beside the old ones, and waits for a login on it.
try_move() {
  local ports end=$((SECONDS + 30))
  mapfile -t ports < <({ ssh_ports && echo "$1"; } | sort -un)
  prepare_sshd_files
  {
    printf 'Port %s\n' "${ports[@]}"
    sed -n '/^Match /,$p' "$work/drop-in"
    grep -E '^(PubkeyAuthentication|AuthenticationMethods) ' "$work/drop-in" | ops_by_key_alone
  } >/etc/ssh/sshd_config.d/00-forge-move.conf
  { sed '/^ListenStream=./d' "$work/socket" && printf 'ListenStream=%s\n' "${ports[@]}"; } >/etc/systemd/system/ssh.socket.d/zz-forge_move.conf
  load_sshd || fail "sshd could not be opened on port $1. Is another program using it?"
  rm -f "$RUN"/move-*
  : >"$RUN/move-waiting-$1"
  while [[ -e $RUN/move-waiting-$1 ]] && ((SECONDS < end)); do sleep 0.1; done
  ! mv "$RUN/move-waiting-$1" "$RUN/move-expired" 2>/dev/null ||
    fail "No login as ops came in on port $1 within 30 seconds, so the move of sshd was not confirmed." \
      "Check that no firewall in front of the server blocks that port."
  echo "A login as ops came in on port $1."
}

# An owner who logs in as ops by password keeps that until the move is confirmed.
ops_by_key_alone() { if [[ ${SUDO_USER:-} == ops ]]; then grep -v ^AuthenticationMethods; else cat; fi; }

# settle_sshd PORT DROP_IN_PATH SOCKET_DROP_IN_PATH
settle_sshd() {
  local keyword end=$((SECONDS + 10))
  prepare_sshd_files
  cp "$work/socket" "$work/wanted" && replace_file "$3" 0644
  cp "$work/drop-in" "$work/wanted" && replace_file "$2" 0644
  rm -f /etc/ssh/sshd_config.d/00-forge-move.conf /etc/systemd/system/ssh.socket.d/zz-forge_move.conf
  sshd -t || fail "sshd refuses the new settings."
  # Port lines add up, and for other keywords an earlier line or a Match block beats ours.
  for keyword in $(overridden_keywords); do
    sshd_files | xargs -d '\n' sed -i -E "s/^\s*${keyword}[[:space:]=]/# Overruled by 00-forge.conf: &/I"
  done
  keyword=$(overridden_keywords | xargs)
  [[ -z $keyword ]] || fail "Another of sshd's files overrides: $keyword. Remove those lines, then run again."
  load_sshd || fail "sshd did not take the new settings."
  until [[ $(ssh_ports) == "$1" ]]; do
    ((SECONDS < end)) || fail "sshd does not listen on port $1 alone. Is another program using it?"
    sleep 0.1
  done
}
