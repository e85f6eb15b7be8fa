# shellcheck shell=bash
# Undoes a change to sshd. It is saved on the server as a script, which a timer runs, and so does the next
# boot, unless the change is kept first.

SSHD_UNDO=$STATE/sshd-undo
SSHD_UNIT=forge-sshd-undo

arm_undo() {
  local staged=$SSHD_UNDO.new units=/etc/systemd/system
  # Noted now, since a socket that cannot bind its new port is no longer active.
  SSHD_SOCKET=$(systemctl is-active ssh.socket || :)
  rm -rf "$staged"
  mkdir -m 0700 "$staged"
  mkdir -p /etc/ssh/sshd_config.d "$units/ssh.socket.d"
  tar -C / -cf "$staged/sshd.tar" etc/ssh/sshd_config etc/ssh/sshd_config.d "${units#/}/ssh.socket.d"
  cp -p /etc/ufw/user.rules /etc/ufw/user6.rules "$staged"
  { declare -p SSHD_UNDO SSHD_UNIT SSHD_SOCKET && declare -f undo_sshd load_sshd disarm_undo && echo undo_sshd; } >"$staged/run"
  printf '%s\n' '[Unit]' 'After=ssh.service ssh.socket ufw.service' "ConditionPathExists=$SSHD_UNDO/run" \
    '[Service]' 'Type=oneshot' "ExecStart=/bin/bash $SSHD_UNDO/run" \
    '[Install]' 'WantedBy=multi-user.target' >"$units/$SSHD_UNIT.service"
  printf '%s\n' '[Timer]' 'OnActiveSec=75' 'AccuracySec=1' >"$units/$SSHD_UNIT.timer"
  mv -T "$staged" "$SSHD_UNDO"
  systemctl enable -q "$SSHD_UNIT.service"
  systemctl restart "$SSHD_UNIT.timer"
  sync -f "$SSHD_UNDO"
}

disarm_undo() {
  rm -f "$SSHD_UNDO/run"
  systemctl stop "$SSHD_UNIT.timer" 2>/dev/null || :
  rm -rf "$SSHD_UNDO" "/etc/systemd/system/$SSHD_UNIT".* "/etc/systemd/system/multi-user.target.wants/$SSHD_UNIT.service"
  systemctl daemon-reload
}

undo_sshd() {
  rm -f /run/forge/move-* /etc/ssh/sshd_config.d/00-forge*.conf /etc/systemd/system/ssh.socket.d/zz-forge*.conf
  tar -C / -xf "$SSHD_UNDO/sshd.tar" || return
  if ! cmp -s "$SSHD_UNDO/user.rules" /etc/ufw/user.rules; then
    cp -p "$SSHD_UNDO/user.rules" "$SSHD_UNDO/user6.rules" /etc/ufw/
    ufw reload >/dev/null
  fi
  load_sshd && disarm_undo
}

# Open sessions outlive both a reload and a restart.
load_sshd() {
  mkdir -p /run/sshd
  sshd -t || return
  systemctl daemon-reload
  systemctl reset-failed ssh.service ssh.socket 2>/dev/null || :
  if [[ $SSHD_SOCKET == active ]]; then
    systemctl stop ssh.service 2>/dev/null
    systemctl restart ssh.socket && systemctl start ssh.service
  else
    systemctl reload-or-restart ssh.service
  fi
}
