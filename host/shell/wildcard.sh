# shellcheck shell=bash
# The wildcard certificate, which installed/order-wildcard.sh obtains by DNS-01.

LINEAGE=forge-wildcard
LIVE=/etc/letsencrypt/live/$LINEAGE
RENEWAL=/etc/letsencrypt/renewal/$LINEAGE.conf

# ensure_wildcard NAME dns-cloudflare|manual ORDER_SCRIPT DEPLOY_HOOK ACME_DIRECTORY...
ensure_wildcard() {
  if ! wildcard_fits "$1" "$2" "${@:5}" || is_near_expiry "$LIVE/cert.pem"; then
    will_change "There is no current certificate for $1."
    keep_trying order_wildcard "$1" "$2" "$3" || exit 1
  fi
  if ! cat "$LIVE/privkey.pem" "$LIVE/fullchain.pem" | cmp -s - /etc/caddy/wildcard.pem; then
    will_change "Caddy does not have the current certificate for $1."
    "$4"
  fi
}

# order_wildcard NAME dns-cloudflare|manual ORDER_SCRIPT: only a busy CA is worth another order.
order_wildcard() {
  local log=/var/log/letsencrypt/letsencrypt.log start pause
  # The log also has earlier runs, whose refusals say nothing of this one.
  start=$(stat -c %s "$log" 2>/dev/null || echo 0)
  ! "$3" || return 0
  tail -c "+$((start + 1))" "$log" >"$work/certbot" 2>/dev/null
  # The script has said why it did not get as far as certbot.
  [[ -s $work/certbot ]] || fail_no_retry
  if grep -qE "$CA_BUSY" "$work/certbot"; then
    next_busy_pause
    read_time_left
    ((left > pause + ORDER_SECONDS)) || fail_no_retry "$CA_BUSY_VERDICT"
    sleep "$pause"
    return 1
  fi
  ! grep -q rateLimited "$work/certbot" || fail_no_retry "$(quota_verdict <"$work/certbot")"
  [[ $2 != manual ]] ||
    fail_no_retry "certbot could not obtain $1. Check the NS record of _acme-challenge${1#\*}, and that the internet reaches this server's port 53 by UDP and TCP."
  fail_no_retry "certbot could not obtain $1. Check that tls.cloudflareToken may edit the zone's DNS, and that _acme-challenge${1#\*} has no NS record."
}

# wildcard_fits NAME dns-cloudflare|manual ACME_DIRECTORY...
# Another way of proof is tried at once, and not first when a renewal depends on it.
wildcard_fits() {
  [[ -f $LIVE/cert.pem && -f $RENEWAL ]] || return 1
  openssl x509 -in "$LIVE/cert.pem" -noout -ext subjectAltName | tr -s ', ' '\n' | grep -xF "DNS:$1" >/dev/null &&
    is_among "$(sed -n 's/^server = //p' "$RENEWAL" | tr -d \"\')" "${@:3}" &&
    grep -qx "authenticator = $2" "$RENEWAL"
}

# remove_wildcard TIMER PATH...
remove_wildcard() {
  if [[ -e /etc/systemd/system/$1 || -e $RENEWAL ]]; then
    will_change "The wildcard certificate is no longer wanted."
    systemctl disable -q --now "$1" 2>/dev/null || :
    systemctl stop "${1%.timer}.service" 2>/dev/null || :
    rm -rf /etc/letsencrypt/{live,archive}/"$LINEAGE" "$RENEWAL"
  fi
  ensure_all_absent "${@:2}"
  [[ ! -e $work/acted ]] || systemctl daemon-reload
}
