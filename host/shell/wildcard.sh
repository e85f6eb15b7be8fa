# shellcheck shell=bash
# The wildcard certificate, which certbot obtains by DNS-01 and renews on its own timer.

LINEAGE=forge-wildcard

# ensure_wildcard NAME ACME_DIRECTORY EMAIL CREDENTIALS DEPLOY_HOOK
ensure_wildcard() {
  local live=/etc/letsencrypt/live/$LINEAGE
  if ! wildcard_is_current "$live/cert.pem" "$1" "$2"; then
    will_change "There is no current certificate for $1."
    keep_trying order_wildcard "$@" || exit 1
  fi
  if ! cat "$live/privkey.pem" "$live/fullchain.pem" | cmp -s - /etc/caddy/wildcard.pem; then
    will_change "Caddy does not have the current certificate for $1."
    "$5"
  fi
}

# One order, with the arguments of `ensure_wildcard`. Only a busy CA is worth another.
order_wildcard() {
  local log=/var/log/letsencrypt/letsencrypt.log start pause
  # The log also has earlier runs, whose refusals say nothing of this one.
  start=$(stat -c %s "$log" 2>/dev/null || echo 0)
  ! REQUESTS_CA_BUNDLE=$(trust_store) certbot certonly --non-interactive --agree-tos --no-eff-email --force-renewal \
    --cert-name "$LINEAGE" --domain "$1" --server="$2" --email="$3" --deploy-hook "$5" --max-log-backups 0 \
    --dns-cloudflare --dns-cloudflare-credentials "$4" --dns-cloudflare-propagation-seconds 15 || return 0
  tail -c "+$((start + 1))" "$log" >"$work/certbot"
  if grep -qE "$CA_BUSY" "$work/certbot"; then
    next_busy_pause
    read_time_left
    ((left > pause + ORDER_SECONDS)) || fail_no_retry "$CA_BUSY_VERDICT"
    sleep "$pause"
    return 1
  fi
  ! grep -q rateLimited "$work/certbot" || fail_no_retry "$(quota_verdict <"$work/certbot")"
  fail_no_retry "certbot could not obtain $1. Check that tls.cloudflareToken may edit the zone's DNS."
}

# wildcard_is_current CERTIFICATE NAME ACME_DIRECTORY
wildcard_is_current() {
  [[ -f $1 && $(openssl x509 -in "$1" -noout -ext subjectAltName) == *"DNS:$2" ]] &&
    grep -qsF "$3" "/etc/letsencrypt/renewal/$LINEAGE.conf" && ! is_near_expiry "$1"
}

# remove_wildcard PATH...
remove_wildcard() {
  if [[ -e /etc/letsencrypt/renewal/$LINEAGE.conf ]]; then
    will_change "The wildcard certificate is no longer wanted."
    rm -rf /etc/letsencrypt/{live,archive}/"$LINEAGE" "/etc/letsencrypt/renewal/$LINEAGE.conf"
  fi
  ensure_all_absent "$@"
  [[ ! -e $work/acted ]] || systemctl daemon-reload
}
