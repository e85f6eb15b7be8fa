# shellcheck shell=bash
# A consistent copy of data that is in use, which host/backup/program/ makes and sends. However a backup ends,
# backup-resume.sh thaws what is frozen.

# snapshot PROGRAM STAMP PATH...
snapshot() {
  within_hold "$2"
  python3 -BEs "$1" "$work" "$HOLD" "${@:3}" || exit
}
