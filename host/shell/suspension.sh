# shellcheck shell=bash
# Suspends and resumes the app as it is on this server, whichever run left it so.

# A line for each container: ID RESTART_POLICY WAS_RUNNING SERVICE.
SUSPENDED=$STATE/suspended
# A Caddyfile that fails is replaced by the last good one, which must not take the notice away.
CADDYFILES=(/etc/caddy/Caddyfile "$STATE/Caddyfile.good")
RELEASER=/usr/local/lib/forge/release

# show_notice LINE...: puts them first in each site, as host/caddyfile.ts does.
show_notice() {
  local path notice
  notice=$(printf '\t%s\n' "$@")
  for path in "${CADDYFILES[@]}"; do
    grep -qs '^# Managed by hiveforge' "$path" || continue
    without_notice <"$path" | NOTICE=$notice awk '{ print } /^[^\t #].* \{$/ { print ENVIRON["NOTICE"] }' >"$work/wanted"
    update_caddyfile "$path" "A site does not show the notice."
  done
  reload_caddy
}

# lift_notice [SITE]
lift_notice() {
  local path
  for path in "${CADDYFILES[@]}"; do
    grep -qs '^# Managed by hiveforge' "$path" || continue
    without_notice "$@" <"$path" >"$work/wanted"
    update_caddyfile "$path" "A site shows the notice."
  done
  reload_caddy
}

without_notice() {
  awk -v only="${1:-}" '
    /^[^\t #].* \{$/ { site = $1 }
    /^\t# Suspended$/ && (only == "" || only == site) { skipping = 1 }
    !skipping { print }
    /^\t# End of the notice$/ { skipping = 0 }'
}

update_caddyfile() {
  ! cmp -s "$1" "$work/wanted" || return 0
  will_change "$2"
  [[ $1 != "${CADDYFILES[0]}" ]] || notify caddy
  replace_file "$1" 0644
  sync "${1%/*}"
}

# A server whose role no longer has Caddy keeps its Caddyfile.
reload_caddy() {
  is_pending caddy && grep -qs '^# Managed by hiveforge' "${CADDYFILES[0]}" && systemctl is-enabled -q caddy || return 0
  ensure_service caddy reload
}

# Lines as in $SUSPENDED, the oldest container first.
app_containers() {
  docker ps -aq --filter label=com.docker.compose.project=forge-app | tac | xargs -r docker inspect | jq -r '.[] |
    (.HostConfig.RestartPolicy | (if .Name == "" then "no" else .Name end) + if .MaximumRetryCount > 0 then ":\(.MaximumRetryCount)" else "" end) as $policy |
    "\(.Id) \($policy) \(.State.Running) \(.Config.Labels["com.docker.compose.service"])"'
}

# Those that run, or that Docker would start by itself.
live_containers() { app_containers | awk '$2 != "no" || $3 == "true"'; }

stop_app() {
  [[ -d /opt/forge/app ]] || return 0
  if [[ $mode == apply ]]; then
    systemctl start docker
    finish_earlier_work
  fi
  live_containers >"$work/live"
  [[ -s $work/live ]] || return 0
  will_change "The tenant is suspended, but these run or would start with Docker: $(cut -d ' ' -f 4 "$work/live" | sort -u | xargs)"
  # An earlier attempt saw the containers before it changed them.
  touch "$SUSPENDED"
  awk '!seen[$1]++' "$SUSPENDED" "$work/live" >"$work/wanted"
  replace_file "$SUSPENDED" 0600
  sync "$STATE"
  cut -d ' ' -f 1 "$work/live" | xargs docker update --restart no >/dev/null
  # The web service goes first, while its database still runs.
  docker ps -q --filter label=com.docker.compose.project=forge-app --filter publish=8000 | xargs -r docker stop >/dev/null
  docker ps -q --filter label=com.docker.compose.project=forge-app | xargs -r docker stop >/dev/null
}

# A backup or a release that was cut short would start containers later, at the next boot if not before.
finish_earlier_work() {
  [[ ! -d $STATE/hold ]] || systemctl start forge-resume.service
  flock "$RUN/release.lock" true
  [[ -d $STATE/releases/trying ]] || return 0
  shielded python3 -B "$RELEASER" recover || rm -rf "$STATE/releases/trying"
}

# Stands in for a release. Only one that succeeds takes this mark away.
defer_release() { [[ $mode == check ]] || notify forge-app; }

report_deferred() { ! is_pending forge-app || fact deferred yes; }

# The lines of $SUSPENDED whose containers still exist. A release may have replaced the others.
suspended_containers() {
  [[ -s $SUSPENDED ]] || return 0
  systemctl start docker
  docker ps -aq --no-trunc >"$work/present"
  grep -Ff "$work/present" "$SUSPENDED" || :
}

restore_policies() {
  local id policy
  suspended_containers >"$work/suspended"
  while read -r id policy _; do
    will_change "Giving ${id:0:12} the restart policy $policy again."
    docker update --restart "$policy" "$id" >/dev/null
  done <"$work/suspended"
}

# Starts what ran, and what should have. A job that had finished does not run again.
start_app() {
  local id policy ran service
  suspended_containers >"$work/suspended"
  while read -r id policy ran service; do
    if [[ $ran != true ]]; then
      [[ $policy == always || $policy == unless-stopped ]] || continue
      ! jq -e --arg name "$service" '.services[$name].profiles' /opt/forge/app/docker-compose.yml >/dev/null || continue
    fi
    will_change "Starting $service."
    docker start "$id" >/dev/null
  done <"$work/suspended"
  rm -f "$SUSPENDED"
}

# await_app PORT
await_app() {
  keep_trying curl -qsS --noproxy '*' -m 5 -o /dev/null "http://127.0.0.1:$1/" && return
  show_containers forge-app
  fail "The app does not answer."
}

# It also reports each service's image, as a release does.
probe_app_running() {
  [[ -d $RELEASER ]] || return 0
  keep_trying all_services_run || fail_with_containers forge-app
  report_release_images
}

all_services_run() {
  python3 -B "$RELEASER" check >"$work/findings" || return 1
  ! grep '^Not running' "$work/findings"
}

probe_app_stopped() {
  local running
  running=$(docker ps --filter label=com.docker.compose.project=forge-app --format '{{.Names}}' | xargs)
  [[ -z $running ]] || fail "The tenant is suspended, but these containers run: $running"
  echo "No container of the app runs."
}

# probe_notice HOST...
probe_notice() { keep_trying unless_stopped caddy notice_is_shown "$@" || fail_with_log caddy; }

notice_is_shown() {
  local host status
  for host; do
    status=$(status_of "$host" /) || return 1
    echo "https://$host/ answered $status."
    [[ $status == 503 ]] || return 1
  done
}
