# shellcheck shell=bash
# Modes of the distribution's own files.

# ensure_modes MODE:PATH...: recorded with dpkg, so that they hold when a package upgrades the file or first brings it.
ensure_modes() {
  local pair wanted path recorded
  recorded=$(dpkg-statoverride --list || :)
  for pair; do
    wanted=${pair%%:*} path=${pair#*:}
    if [[ $recorded$'\n' != *"root root ${wanted#0} $path"$'\n'* ]]; then
      will_change "dpkg would not give $path mode $wanted."
    elif [[ -e $path && $(stat -c %04a "$path") != "$wanted" ]]; then
      will_change "$path does not have mode $wanted."
    else
      continue
    fi
    dpkg-statoverride --quiet --force-statoverride-add --update --add root root "$wanted" "$path"
  done
}
