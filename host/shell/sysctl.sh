# shellcheck shell=bash
# Kernel settings. Each key is set and read back by itself, since sysctl's exit code says little.

# ensure_sysctl FILE
ensure_sysctl() {
  local key value path pattern line ufw_lines=() found
  [[ -f $1 ]] || will_change "$1 is missing."
  # ufw loads a file of its own after the system's.
  mapfile -t ufw_lines < <(grep -s '^[^#]*=' /etc/ufw/sysctl.conf || :)
  while IFS='=' read -r key value; do
    pattern="^\s*${key/\*/[^=]+}\s*="
    for line in "${ufw_lines[@]}"; do
      [[ $line =~ $pattern && ${line//[[:space:]]/} != *"=$value" ]] || continue
      will_change "/etc/ufw/sysctl.conf overrides $key."
      sed -i -E "s|$pattern|# &|" /etc/ufw/sysctl.conf
    done
    found=no
    for path in /proc/sys/${key//.//}; do
      [[ -e $path ]] || continue
      found=yes
      ensure_kernel_value "$path" "$value"
    done
    [[ $found == yes ]] || echo "Passed over $key, which this kernel lacks."
  done < <(grep -E '^[a-z0-9_.*]+=[0-9]+$' "$1")
}

# ensure_kernel_value PATH VALUE: a container's interface may be gone at any moment.
ensure_kernel_value() {
  local key=${1#/proc/sys/} present
  key=${key//\//.}
  read -r present 2>/dev/null <"$1" || return 0
  if [[ $present == "$2" ]] || [[ $key == *ptrace_scope && $present -gt $2 ]]; then
    return 0
  elif [[ ! -w $1 ]]; then
    echo "Passed over $key, which is read-only here."
  elif [[ $mode == check ]]; then
    finding "$key is $present, not $2."
  else
    will_change "$key is $present, not $2."
    { echo "$2" >"$1" && [[ $(<"$1") == "$2" ]]; } || [[ ! -e $1 ]] || fail "The kernel did not take $key=$2."
  fi
}
