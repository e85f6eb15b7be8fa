# shellcheck shell=bash
# Packages. Downloads may be interrupted; dpkg never is.

export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 APT_LISTCHANGES_FRONTEND=none UCF_FORCE_CONFFOLD=1
APT=(apt-get -q -y --no-install-recommends -o Acquire::Retries=3 -o DPkg::Lock::Timeout=0 -o Dpkg::Use-Pty=0
  -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold)

# apt's own timeout covers only some of its locks, and a wait here, unlike one inside `shielded`, can be interrupted.
when_unlocked() {
  local code told=no
  while :; do
    code=0
    "$@" >"$work/apt" 2>&1 || code=$?
    if ((code == 0)) || ! grep -qE 'Could not get lock|lock (was|is) locked|is locked by' "$work/apt"; then break; fi
    [[ $told == yes ]] || echo "Waiting for another program to release apt's lock." >&2
    told=yes
    sleep 1
  done
  if ((code == 0)); then tail -n 5 "$work/apt"; else cat "$work/apt"; fi
  return "$code"
}

refresh_lists() { when_unlocked "${APT[@]}" --error-on=any update; }

update_lists() {
  [[ $mode == apply ]] || return 0
  if [[ -n $(find "$RUN/fresh-lists" -mmin -5 -print -delete 2>/dev/null) ]]; then
    echo "First boot has just fetched every list."
    : >"$work/lists-of-first-boot"
  else
    refresh_lists
  fi
}

# The lists may name a version that the mirror has since dropped.
transact() {
  when_unlocked "${APT[@]}" --download-only "$@" ||
    { refresh_lists && when_unlocked "${APT[@]}" --download-only "$@"; } || return
  prepare_grub
  when_unlocked shielded "${APT[@]}" --no-download "$@"
}

# Hardening has apt do this before each run of dpkg. A builder, and a server that is being adopted, lack that hook.
prepare_grub() {
  local said
  said=$(skip_bad_grub_disks) || :
  [[ -z $said ]] || warn "$said. To name the right disk, run on the server: sudo dpkg-reconfigure grub-pc"
}

# packages_in PATTERN: those whose three-letter state matches.
packages_in() { dpkg-query -Wf '${db:Status-Abbrev}\t${binary:Package}\n' | awk -F '\t' -v state="$1" '$1 ~ state { print $2 }'; }

# Asks the kernel without taking the lock, which could make another program give up. Perl is part of every system.
dpkg_is_busy() {
  # shellcheck disable=SC2016
  perl -MFcntl -e 'for (@ARGV) {
    my $lock = pack "s x62", F_WRLCK;
    exit 0 if open(F, "<", $_) && fcntl(F, F_GETLK, $lock) && unpack("s", $lock) != F_UNLCK;
  } exit 1' "${FORGE_ROOT:-}"/var/lib/dpkg/lock{,-frontend}
}

mend_dpkg() {
  local unfinished broken
  # Packages look half installed while another dpkg is working on them.
  if dpkg_is_busy; then
    [[ $mode == apply ]] || return 0
    when_unlocked apt-get -qq -o DPkg::Lock::Timeout=0 check >/dev/null || :
  fi
  unfinished=$(packages_in '^(.[HUFWt]|..R)' | xargs)
  [[ -n $unfinished || -n $(ls -A /var/lib/dpkg/updates) ]] || return 0
  will_change "dpkg was left half done${unfinished:+ with: $unfinished}."
  prepare_grub
  # This fails while a package lacks files or dependencies, which apt then fetches.
  when_unlocked shielded dpkg --force-confdef --force-confold --configure -a || :
  mapfile -t broken < <(packages_in '^(iH|i.R)')
  transact --no-remove --fix-broken --reinstall install "${broken[@]}" ||
    fail "apt could not mend dpkg, and hiveforge lets it remove no package. See what it proposes with: apt-get --fix-broken install"
}

# would WORD ARGUMENT...: the packages on a simulation's lines that start with WORD.
would() { "${APT[@]}" --simulate "${@:2}" | awk -v word="$1" '$1 ~ "^(" word ")$" { print $2 }' | xargs; }

# First boot records that no upgrade was left. That record is valid until one of apt's files changes.
first_boot_left_apt_tidy() {
  [[ -e $work/lists-of-first-boot && -e $RUN/upgraded ]] &&
    [[ -z $(find "${FORGE_ROOT:-}"/{etc/apt,var/lib/apt,var/lib/dpkg/status} -newer "$RUN/upgraded" -print -quit 2>&1) ]]
}

upgrade_system() {
  local names
  if first_boot_left_apt_tidy; then
    echo "First boot has just upgraded every package."
    : >"$work/apt-is-tidy"
    return
  fi
  # Each simulation takes most of a second, and as a rule one shows that neither this step nor the next has work.
  names=$(would 'Inst|Remv' --autoremove dist-upgrade)
  [[ -n $names ]] || { : >"$work/apt-is-tidy" && return; }
  names=$(would Inst dist-upgrade)
  [[ -n $names ]] || return 0
  will_change "Upgrades are due: $names"
  transact dist-upgrade
}

remove_unused() {
  local names
  [[ ! -e $work/apt-is-tidy ]] || return 0
  names=$(would Remv autoremove)
  [[ -n $names ]] || return 0
  will_change "No longer needed: $names"
  when_unlocked shielded "${APT[@]}" autoremove
}

report_reboot() {
  if reboot_is_due; then
    fact rebootDue true
    warn "A reboot is due to finish an upgrade. Run: hiveforge reboot"
  else
    fact rebootDue false
  fi
}

is_installed() { [[ $(dpkg-query -Wf '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

ensure_packages() {
  local name installed missing=()
  mend_dpkg
  mapfile -t installed < <(packages_in '^.i')
  for name in "$@" $(extra_packages "$@"); do
    is_among "$name" "${installed[@]%:*}" || has_other_docker "$name" || missing+=("$name")
  done
  ((${#missing[@]} > 0)) || return 0
  will_change "Not installed: ${missing[*]}"
  transact --no-remove install "${missing[@]}"
}

# An owner's Docker from elsewhere, such as docker-ce, stays; the distribution's would remove it.
has_other_docker() {
  if is_installed docker.io || ! command -v dockerd >/dev/null; then return 1; fi
  case $1 in
    docker.io | docker-cli | docker-compose-v2) ;;
    docker-compose) docker compose version &>/dev/null || command -v docker-compose >/dev/null ;;
    *) return 1 ;;
  esac
}
