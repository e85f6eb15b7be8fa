#!/bin/bash
# Orders the certificate for SLUG.BASE and *.SLUG.BASE, from the fallback CA if the first refuses. The tls phase runs
# this, and a timer does with --if-due. certbot's own renewal knows of one CA only, and is turned off.
set -euo pipefail

domain='' email='' directory='' fallback='' name_server='' bundle=''
# shellcheck disable=SC1091
. /etc/forge/wildcard.conf

CERTIFICATE=/etc/letsencrypt/live/forge-wildcard/cert.pem
RESPONDER=forge-acme-dns
VALUES=/run/forge-acme-dns.txt

seconds_at() { date -d "$(openssl x509 -in "$CERTIFICATE" -noout "$1" | cut -d = -f 2)" +%s; }

is_due() {
  [[ ! -f $CERTIFICATE ]] || ((3 * ($(seconds_at -enddate) - EPOCHSECONDS) < $(seconds_at -enddate) - $(seconds_at -startdate)))
}

# Not every address: systemd-resolved has port 53 on loopback, and an owner's resolver may have it on a bridge.
outside_addresses() {
  local device
  for device in $({ ip -4 route show default; ip -6 route show default || :; } | grep -oP ' dev \K\S+' | sort -u); do
    ip -o address show dev "$device" scope global -tentative | awk '{ sub("/.*", "", $4); print $4 }'
  done
}

stop_responder() { systemctl stop "$RESPONDER" 2>/dev/null || :; }

# The firewall's rules belong to the unit, so the port is closed again however the order ends.
start_responder() {
  local address addresses protocol tables rule settings=(
    Type=notify RuntimeMaxSec=30min DynamicUser=yes MemoryMax=128M LimitNOFILE=8192
    AmbientCapabilities=CAP_NET_BIND_SERVICE CapabilityBoundingSet=CAP_NET_BIND_SERVICE
    ProtectHome=yes PrivateDevices=yes SystemCallFilter=@system-service 'RestrictAddressFamilies=AF_INET AF_INET6 AF_UNIX'
  )
  mapfile -t addresses < <(outside_addresses)
  for address in "${addresses[@]}"; do
    if [[ $address == *:* ]]; then tables=/usr/sbin/ip6tables; else tables=/usr/sbin/iptables; fi
    for protocol in udp tcp; do
      rule="INPUT -d $address -p $protocol --dport 53 -j ACCEPT"
      settings+=("ExecStartPost=+$tables -w -I $rule" "ExecStopPost=-+$tables -w -D $rule")
    done
  done
  stop_responder
  trap stop_responder EXIT
  install -m 0644 /dev/null "$VALUES"
  systemd-run --quiet --collect --unit "$RESPONDER" "${settings[@]/#/--property=}" /usr/bin/python3 -I \
    /usr/local/lib/forge/acme-dns.py "_acme-challenge.$domain" "$name_server" "$VALUES" 53 "${addresses[@]}" && return
  journalctl -u "$RESPONDER" -n 20 --no-pager -o cat | grep -E '^\w*Error' | tail -n 1 || :
  ss -Hlntup 'sport = 53'
  echo "Nothing could answer for the wildcard on port 53 of ${addresses[*]}. Free that port, or set tls.cloudflareToken."
  return 1
}

# account_at DIRECTORY: certbot will not choose among several, which a restore leaves. The last order's comes first.
account_at() {
  local folder=/etc/letsencrypt/accounts/${1#https://} last path
  last=$(sed -n 's/^account = //p' /etc/letsencrypt/renewal/forge-wildcard.conf 2>/dev/null || :)
  for path in "${folder%%\?*}"/{"${last:-none}",*}/regr.json; do
    [[ ! -f $path ]] || { basename "${path%/*}" && return; }
  done
}

# order DIRECTORY [CERTBOT_OPTION...]
order() {
  local account
  account=$(account_at "$1")
  REQUESTS_CA_BUNDLE=$bundle certbot certonly --non-interactive --agree-tos --no-eff-email --email="$email" \
    --cert-name forge-wildcard --domain "$domain" --domain "*.$domain" --force-renewal --break-my-certs --no-autorenew \
    --deploy-hook /usr/local/sbin/forge-deploy-wildcard --max-log-backups 0 "${proof[@]}" \
    --server="$1" ${account:+"--account=$account"} "${@:2}" 9>&-
}

exec 9>/run/forge-wildcard.lock
flock 9
[[ ${1:-} != --if-due ]] || is_due || exit 0

if [[ -n $name_server ]]; then
  start_responder
  proof=(--manual --preferred-challenges dns --manual-auth-hook "printenv CERTBOT_VALIDATION >>$VALUES")
else
  proof=(--dns-cloudflare --dns-cloudflare-credentials /etc/forge/cloudflare.ini --dns-cloudflare-propagation-seconds 15)
fi

order "$directory" && exit
[[ -n $fallback ]] || exit 1
echo "$directory gave no certificate, so the fallback $fallback is asked."
# The binding is in a file, where other users cannot read it as they can a command line.
order "$fallback" --config /etc/forge/fallback.ini
