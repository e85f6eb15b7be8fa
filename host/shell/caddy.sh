# shellcheck shell=bash
# Caddy and its certificates. A Caddyfile is good once it has served every name; until then the last good one is kept.

CADDYFILE=/etc/caddy/Caddyfile
GOOD_CADDYFILE=$STATE/Caddyfile.good

# ensure_bundle PATH TRUSTED_CA
ensure_bundle() {
  [[ -f $2 ]] || will_change "$2 is missing."
  cat /etc/ssl/certs/ca-certificates.crt "$2" >"$work/wanted"
  put_file "$1" 0644 secret caddy
}

# ensure_caddy_secret FILE: a file that Caddy reads, and no other user.
ensure_caddy_secret() {
  ensure_file "$@" caddy
  [[ $(stat -c %G "$1") != caddy ]] || return 0
  will_change "Caddy may not read $1."
  chgrp caddy "$1"
}

ensure_caddyfile() {
  local candidate=${1%/*}/.Caddyfile.candidate verdict code=0
  claim "$1" caddy
  decode "$4" >"$work/wanted"
  file_differs "$1" "$2" plain || return 0
  will_change "$difference"
  install -m 0644 "$work/wanted" "$candidate"
  # Run as root, it would leave files that the service cannot open.
  verdict=$(runuser -u caddy -- env HOME=/var/lib/caddy caddy validate --adapter caddyfile --config "$candidate" 2>&1) || code=$?
  rm -f "$candidate"
  ((code == 0)) || fail "$verdict" "Caddy refuses the new Caddyfile, so the old one stays."
  notify caddy
  replace_file "$1" "$2"
}

# replace_wildcard FILE NAME...: the wildcard that is being turned off goes on serving until these have their own.
replace_wildcard() {
  [[ $mode == apply && -f $1 ]] && systemctl is-active -q caddy && ! all_are_stored "${@:2}" >/dev/null || return 0
  will_change "Caddy needs certificates in place of the wildcard."
  fall_back_on_failure
  caddy adapt --adapter caddyfile --config "$CADDYFILE" 2>/dev/null | jq --arg file "$1" '
    .apps.tls.certificates.load_files += [{certificate: $file, key: $file}] |
    .apps.http.servers[].automatic_https.ignore_loaded_certificates = true' >"$work/interim.json"
  order_afresh
  await_orders all_are_stored "${@:2}"
  rm "$work/interim.json"
  notify caddy
  trap - EXIT
}

all_are_stored() {
  local name path
  for name; do
    for path in /var/lib/caddy/.local/share/caddy/certificates/*/"$name/$name.crt"; do
      if [[ -f $path ]] && openssl x509 -in "$path" -noout -checkend 0 >/dev/null; then continue 2; fi
    done
    echo "$name has no certificate of its own."
    return 1
  done
}

# ensure_caddy ADMIN_SOCKET
ensure_caddy() {
  echo "$EPOCHREALTIME" >"$work/caddy-since"
  fall_back_on_failure
  # A reload goes to the address in the new Caddyfile, so it cannot reach a Caddy that listens elsewhere.
  if [[ ! -S $1 || -z $(ss -Hxl src "$1") ]]; then
    if systemctl is-active -q caddy; then will_change "Caddy's admin API is not on $1."; else will_change "caddy is not running."; fi
    # A restart would fail requests, so Caddy's default address is tried first. If both fail, ensure_service shows the log.
    if { systemctl is-active -q caddy && caddy reload --config "$CADDYFILE" --address localhost:2019 &>/dev/null; } ||
      systemctl restart caddy; then settled caddy; fi
  fi
  ensure_service caddy reload
  [[ ! -e $work/acted ]] || : >"$work/caddy-loaded"
  trap - EXIT
}

fall_back_on_failure() {
  [[ $mode == apply ]] || return 0
  trap 'exit 143' TERM
  trap restore_good_caddyfile EXIT
}

restore_good_caddyfile() {
  if [[ ! -f $GOOD_CADDYFILE ]] || cmp -s "$GOOD_CADDYFILE" "$CADDYFILE"; then return 0; fi
  cp "$GOOD_CADDYFILE" "$work/wanted"
  replace_file "$CADDYFILE" 0644
  # The reload fails if Caddy is down, or if the two files differ in the admin API's address.
  shielded sh -c 'systemctl reload caddy || systemctl restart caddy' && echo "The last good Caddyfile is serving again."
}

await_certificates() {
  fall_back_on_failure
  if ! all_are_served "$@" >"$work/unserved"; then
    will_change "$(cut -d : -f 1 "$work/unserved")."
    # After failures Caddy waits for up to a day, unless it is started afresh.
    [[ -e $work/caddy-loaded ]] || systemctl restart caddy
    await_orders all_are_served "$@"
  fi
  trap - EXIT
  [[ $mode == check ]] || cp "$CADDYFILE" "$GOOD_CADDYFILE"
}

all_are_served() {
  local name
  for name; do serves_trusted_certificate "$name" || return 1; done
}

# await_orders COMMAND...: the command passes once the certificates are there.
await_orders() {
  keep_trying certificates_arrived "$@" && return
  caddy_log | jq -Rr 'fromjson? | select(.level == "error" and .logger != "http.log.access") | "Caddy: \(.msg): \(.error // .problem.detail // "")"' |
    uniq | tail -n 6 | fold -sw 380
  if [[ -e $work/retry-at ]] && ! grep -q rateLimited "$work/attempt"; then echo "$CA_BUSY_VERDICT"; fi
  exit 1
}

certificates_arrived() {
  local refusal last_answers=''
  ! "$@" || return 0
  # With a second CA, a refusal counts only once Caddy has given up on both. That line has the second's answer.
  if grep -qs '^\s*cert_issuer ' "$CADDYFILE"; then
    last_answers=$(caddy_log | grep -E '"(will retry|job failed)"') || return 1
    echo "The CA in tls.fallback gave no certificate either."
  fi
  if [[ ! $last_answers =~ $CA_BUSY ]] && refusal=$(caddy_log | grep rateLimited | grep -vE "$CA_BUSY"); then
    fail_no_retry "$(quota_verdict <<<"$refusal")"
  fi
  [[ -e $work/retry-at ]] || caddy_log | grep -E "$CA_BUSY" >/dev/null || return 1
  retry_after_busy
  return 1
}

# Left to itself Caddy waits one minute and then two, and after a second busy answer it may give up for good. A reload
# has it order the missing certificates afresh.
retry_after_busy() {
  local pause
  read_time_left
  if [[ ! -e $work/retry-at ]]; then
    next_busy_pause
    echo "$((now + pause))" >"$work/retry-at"
  elif ((now >= $(<"$work/retry-at") && left > ORDER_SECONDS)); then
    rm "$work/retry-at"
    order_afresh
  fi
}

order_afresh() {
  echo "$EPOCHREALTIME" >"$work/caddy-since"
  if [[ -e $work/interim.json ]]; then caddy reload --force --config "$work/interim.json"; else systemctl reload caddy; fi
}

# What a CA says of a customer's domain must not fail a run, so those lines are left out.
caddy_log() {
  journalctl -u caddy --since "@$(<"$work/caddy-since")" --no-pager -o cat |
    { grep -vFf <(find /etc/caddy/domains/ -mindepth 1 -maxdepth 1 -printf '"%f"\n[%f]\n' 2>/dev/null || :) || :; }
}
