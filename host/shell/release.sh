# shellcheck shell=bash
# Stages a release of the app, pulls its images, and has the program of host/release/ carry it out.

RELEASE_PROGRAM=/usr/local/lib/forge/release
APP_FOLDER=/opt/forge/app

# A check runs the program from the phase's own folder. host/shell.ts makes `write_program` from host/release/.
begin_release() {
  mkdir "$work/program"
  write_program "$work/program"
  [[ $mode == apply ]] || return 0
  # One that lost its operator may still be at work.
  flock "$RUN/release.lock" true
  if ! diff -r "$work/program" "$RELEASE_PROGRAM" &>/dev/null; then
    will_change "Installing the program that releases the app."
    rm -rf "$RELEASE_PROGRAM"
    mkdir -p "${RELEASE_PROGRAM%/*}"
    cp -r "$work/program" "$RELEASE_PROGRAM"
  fi
  rm -rf "$RELEASES/next"
  install -d -m 0700 "$RELEASES" "$RELEASES/next"
}

releaser() { python3 -B "$work/program" "$@"; }

# stage_file FILE: the release moves it into the app's folder. Only Compose's own files are compared with those there,
# since the app may write to the others.
stage_file() {
  local name=${1#"$APP_FOLDER"/} compared=$1
  [[ $name =~ ^(docker-compose(\.override)?\.yml|\.env)$ ]] || compared=$(last_release)/files/$name
  decode "$4" >"$work/wanted"
  ! file_differs "$compared" "$2" "$3" || will_change "${difference//"$compared"/$1}"
  [[ $mode == check ]] || install -D -m "$2" "$work/wanted" "$RELEASES/next/files/$name"
}

# ensure_release created|existing SETTINGS_FILE [REGISTRY USER PASSWORD]...
ensure_release() {
  local code=0 findings
  if [[ $mode == check ]]; then
    findings=$(releaser check)
    [[ -z $findings ]] || will_change "$findings"
    return
  fi
  decode "$5" >"$RELEASES/next/settings.json"
  releaser images | sort -u >"$work/images"
  pull_app_images "$work/images" "${@:6}"
  open_a_connection_per_request
  systemctl is-enabled -q forge-release-recover 2>/dev/null || systemctl enable -q --no-reload forge-release-recover
  rm -f "$RUN/release-acted"
  # At a shutdown, the unit stops before Docker does.
  shielded systemd-run --quiet --wait --pipe --collect --unit forge-release -E "OWN_DEADLINE=$own_deadline" \
    -p After=docker.service -p LimitNOFILE=65536 -p TimeoutStopSec=600 \
    -p "ExecStopPost=/usr/bin/python3 -B $RELEASE_PROGRAM recover" /usr/bin/python3 -B "$RELEASE_PROGRAM" release "$1" || code=$?
  [[ ! -e $RUN/release-acted ]] || : >"$work/acted"
  ((code == 0)) || exit "$code"
  report_release_images
}

# For a server whose role no longer has the app.
remove_app() {
  local unit=forge-release-recover.service
  [[ -d $RELEASES || -e $APP_FOLDER/.env || -e /etc/systemd/system/$unit ]] || return 0
  will_change "The app is no part of this server's role."
  systemctl start docker
  mkdir -p "$work/program"
  write_program "$work/program"
  shielded python3 -B "$work/program" retire
  ! systemctl is-enabled -q "$unit" 2>/dev/null || systemctl disable -q "$unit"
  rm -rf "$RELEASE_PROGRAM" "/etc/systemd/system/$unit"
  systemctl daemon-reload
}

# A Caddyfile of an earlier hiveforge keeps its connections open, and they would pass the switch by. The phase tls
# writes the same lines later.
open_a_connection_per_request() {
  local line='reverse_proxy 127.0.0.1:8000'
  grep -qs "$line\$" /etc/caddy/Caddyfile && systemctl is-active -q caddy || return 0
  sed -i -E "s/^(\t*)$line\$/& {\n\1\ttransport http {\n\1\t\tkeepalive off\n\1\t}\n\1}/" /etc/caddy/Caddyfile
  systemctl reload caddy
}
