#!/bin/sh
# hiveforge's enrollment agent. It runs under dash and busybox, from cloud-init or in an initrd.
# Secrets pass through files, pipes and the shell's own printf, never through a command line.
set -euf
umask 077

usage() {
  cat <<'END'
Usage: agent enroll --gateway HOST:PORT TRUST PROOF     get an identity; the node is then pending
       agent confirm                                    return the nonce through WireGuard
       agent join --gateway HOST:PORT TRUST PROOF       both, installing WireGuard's tools if need be
       agent images [--gateway HOST:PORT]               list the boot images, as KIND NAME DIGEST
       agent fetch IMAGE FILE [--gateway HOST:PORT]     download a boot image and check its digest
       agent refresh [--gateway HOST:PORT] [--ca FILE]  hear of revocations, and move to a new CA
       agent ask --guard NODE@HOST:PORT... [--ca FILE]  ask the guards whether this machine may start

TRUST  --ca FILE, or --fingerprint sha256//BASE64
PROOF  --token-file FILE (- is standard input), or
       --admin-token MODULE --name NODE [--key-id HEX] [--token-label LABEL] [--pin-file FILE]

  --dir DIR        where the identity is kept (/var/lib/hiveforge/node)
  --address HOST   where SSH reaches this machine (default: where the gateway sees it)
  --ssh-port PORT  (default: 22)
  --host-key FILE  (/etc/ssh/ssh_host_ed25519_key.pub, if it is there)
  --wait SECONDS   how long to keep trying (300)
  --keep-tunnel    leave WireGuard up after confirming
  --as-new         ask for the way to the gateway, as a machine with no identity does

Exits 0 when done, 1 on failure, 2 on bad usage and 3 when the gateway or a guard refuses.
END
}

# What every gateway's certificate is for, whatever its address.
tls_name=gateway.hiveforge.invalid
usual_dir=/var/lib/hiveforge/node

say() { printf 'hiveforge agent: %s\n' "$*" >&2; }

# quit CODE MESSAGE
quit() {
  say "$2"
  exit "$1"
}

have() { command -v "$1" >/dev/null 2>&1; }

need() {
  for tool; do have "$tool" || quit 1 "$tool is not on the path. Install it."; done
}

# field NAME FILE
field() {
  while read -r label text; do
    [ "$label" != "$1" ] || printf '%s\n' "$text"
  done <"$2"
}

# line NAME VALUE
line() { [ -z "$2" ] || printf '%s %s\n' "$1" "$2"; }

# keep FILE...: moves finished files, in order, into the identity's folder, so that no crash leaves half of one there.
keep() {
  for file; do [ -s "$file" ] || quit 1 "Could not write $file."; done
  sync "$@" 2>/dev/null || :
  mv -f "$@" "$dir/"
  sync "$dir" 2>/dev/null || :
}

# request PATH CURL_ARGUMENT...: leaves the answer in $work/answer. Any request can safely be made again.
request() {
  url=https://$tls_name$1
  shift
  if [ -n "$fingerprint" ]; then set -- --insecure --pinnedpubkey "$fingerprint" "$@"; fi
  if [ -n "$ca" ]; then set -- --cacert "$ca" --capath "$work" "$@"; fi
  give_up=$(($(date +%s) + wait)) pause=1 connect_timeout=$((wait > 0 && wait < 30 ? wait : 30))
  while :; do
    code=0
    : >"$work/answer"
    status=$(curl -q --silent --show-error --globoff --noproxy '*' --connect-to "::$gateway" --connect-timeout "$connect_timeout" \
      --speed-limit 1 --speed-time 30 --output "$work/answer" --write-out '%{http_code}' "$@" "$url" \
      2>"$work/error") || code=$?
    case $code:$status in
    0:200) return ;;
    0:403) quit 3 "The gateway refused. $advice An admin finds the reason in the enrollment's audit log." ;;
    77:*) quit 2 "The CA's certificate is missing, damaged or not PEM. Copy it again." ;;
    60:* | 90:*) quit 1 "$gateway is not the gateway that was pinned, or this clock is wrong. $(cat "$work/error")" ;;
    2:* | 3:* | 23:* | 26:* | 49:*) quit 1 "$(cat "$work/error")" ;;
    esac
    [ "$(date +%s)" -lt "$give_up" ] ||
      quit 1 "No answer from $gateway in $wait s (status $status). Is a window open?$silence $(cat "$work/error")"
    sleep "$pause"
    [ "$pause" -ge 5 ] || pause=$((pause + 1))
  done
}

# Made before the first request and kept, so that a second run asks for the same identity and is known as the winner.
make_keys() {
  set --
  [ -s "$dir/node.key" ] || set -- "$work/node.key"
  [ -s "$dir/wireguard.pem" ] || set -- "$@" "$work/wireguard.pem"
  [ -s "$dir/retry" ] || set -- "$@" "$work/retry"
  [ $# -gt 0 ] || return 0
  openssl genpkey -algorithm ed25519 -out "$work/node.key"
  openssl genpkey -algorithm x25519 -out "$work/wireguard.pem"
  openssl rand -hex 32 >"$work/retry"
  keep "$@"
}

# public_key FILE: DER in base64, which for these keys is the PEM's one line.
public_key() { openssl pkey -in "$1" -pubout | { read -r _ && read -r text && echo "$text"; }; }

contact() {
  line address "$address"
  line ssh-port "$ssh_port"
  [ -s "$host_key" ] || return 0
  key=$(tr -cd '\n\t -~' <"$host_key" | sed -n 's|.*\(ssh-ed25519\)[[:space:]]*\([A-Za-z0-9+/]\{68\}\).*|\1 \2|p' | sed -n 1p)
  [ -n "$key" ] || quit 2 "$host_key holds no ed25519 public key. Give the .pub file of sshd's as --host-key."
  line ssh-host-key "$key"
}

read_token() {
  [ "$token_file" = - ] || [ -r "$token_file" ] || quit 2 "$token_file cannot be read. Check --token-file."
  # Whatever an editor put around it, such as a byte order mark, a CR or the zeros of UTF-16, is dropped.
  token=$(head -c 1024 "$token_file" | tr -cd '!-~')
  case ${#token}:$token in
  64:*[!0-9a-f]*) ;;
  64:*) return ;;
  esac
  quit 2 "$token_file does not hold a cloud token, which is 64 hexadecimal digits and nothing else."
}

token_digest() { [ -z "$token" ] || printf %s "$token" | sha256; }

# Sets slot and token_flags, and saves the certificate, of the first token or the one with --token-label.
read_admin_token() {
  pkcs11-tool --module "$module" --list-token-slots >"$work/slots" 2>"$work/error" || return
  slot='' listed='' listed_label=''
  while read -r text; do
    case $text in
    'Slot '*) listed=${text#*(} && listed=${listed%%)*} ;;
    'token label'*) listed_label=${text#*: } ;;
    'token flags'*) [ "${token_label:-$listed_label}" != "$listed_label" ] || { slot=$listed token_flags=$text && break; } ;;
    esac
  done <"$work/slots"
  [ -n "$slot" ] &&
    pkcs11-tool --module "$module" --slot "$slot" --read-object --type cert --id "$key_id" >"$work/admin.der" 2>"$work/error" &&
    pkcs11-tool --module "$module" --slot "$slot" --list-objects --type privkey >"$work/keys" 2>"$work/error"
}

# Whatever can be known without the PIN is checked first, since a token locks after a few wrong ones.
check_admin_token() {
  # Another program may hold the token for a moment.
  tries=1
  until read_admin_token; do
    [ $((tries += 1)) -le 5 ] ||
      quit 1 "Found no token with a certificate for key $key_id. Plug it in, and check --key-id and --token-label. $(cat "$work/error")"
    sleep 1
  done
  case $token_flags in
  *'user PIN locked'*) quit 1 "The token is locked after too many wrong PINs. Unblock it with its PUK. A CAC must go to its issuer." ;;
  *'final user PIN try'*)
    if [ -n "$pin_file" ] || [ ! -t 0 ]; then
      quit 1 "One more wrong PIN locks this token, so none was sent. Type it at a terminal, without --pin-file."
    fi
    say "One more wrong PIN locks this token."
    ;;
  *'user PIN count low'*) say "A wrong PIN has been tried on this token, and a few in a row lock it." ;;
  esac
  # A key that needs the PIN is hidden until the login. OpenSC 0.27 prints the id 04 as "4 (0x04)".
  shown=$(tr -d ': )' <"$work/keys" | sed -n -e 's/^ID[0-9]*(0x/ID/' -e "/^ID$key_id\$/p")
  case $token_flags in *'login required'*) ;; *) shown=all ;; esac
  [ -z "$shown" ] || quit 1 "Key $key_id signs without the PIN, for whoever finds the token. Use a key that needs it."
}

prove_by_admin() {
  need pkcs11-tool
  key_id=$(printf %s "$key_id" | tr A-F a-f)
  check_admin_token
  line certificate "$(sha256 <"$work/admin.der")" >"$work/certificate"
  advice="Key $key_id of this token is not an admin's, so it was sent no PIN."
  request /v1/challenge --data-binary "@$work/certificate"
  { line name "$name" && line challenge "$(field challenge "$work/answer")"; } >>"$work/request"
  { echo 'hiveforge enrollment request v1' && cat "$work/request"; } >"$work/signed"
  set -- --module "$module" --slot "$slot" --login --sign --mechanism SHA256-RSA-PKCS --id "$key_id"
  pin=
  if [ -n "$pin_file" ]; then
    pin=$(head -c 1024 "$pin_file" | tr -cd ' -~')
    [ -n "$pin" ] || quit 2 "$pin_file holds no PIN."
    set -- "$@" --pin env:HIVEFORGE_PKCS11_PIN
  fi
  say "If the token blinks once it has its PIN, touch it."
  # Without --pin-file, pkcs11-tool asks for the PIN. Either way it is tried once.
  HIVEFORGE_PKCS11_PIN=$pin pkcs11-tool "$@" --input-file "$work/signed" --output-file "$work/signature" >&2 ||
    quit 1 "The admin's token did not sign. Check its PIN, and touch it if it blinks."
  line signature "$(openssl base64 -A -in "$work/signature")" >>"$work/request"
}

# Running again is success. Asking for another identity is not, since the one that is here may be dead.
enrolled_before() {
  held=$(field name "$dir/enrollment")
  if [ "$token_file" = - ] || [ -r "$token_file" ]; then read_token; fi
  if [ "${name:-$held}" = "$held" ] && { [ -z "$token" ] || [ "$(token_digest)" = "$(field token-digest "$dir/enrollment")" ]; }; then
    say "Already enrolled as $held. To enroll afresh, remove $dir."
  else
    quit 1 "Already enrolled as $held, so this proof was not used. If $held has expired or been revoked, remove $dir and run this again."
  fi
}

enroll() {
  if [ -s "$dir/enrollment" ]; then
    enrolled_before
    return
  fi
  [ -n "$gateway" ] || quit 2 "Give --gateway HOST:PORT."
  [ -n "$ca$fingerprint" ] || quit 2 "Give --ca or --fingerprint: the gateway is never taken on trust."
  [ -n "$token_file" ] || { [ -n "$module" ] && [ -n "$name" ]; } ||
    quit 2 "Give --token-file, or --admin-token and --name."
  [ -z "$token_file" ] || read_token
  make_keys
  tunnel_key=$(public_key "$dir/wireguard.pem")
  {
    line retry "$(cat "$dir/retry")"
    line public-key "$(public_key "$dir/node.key")"
    # WireGuard takes the bare key, without what DER puts before it.
    line wireguard-key "${tunnel_key#MCowBQYDK2VuAyEA}"
    contact
  } >"$work/request"
  if [ -n "$token" ]; then line token "$token" >>"$work/request"; else prove_by_admin; fi
  advice="A cloud token works once, for minutes, and only in the window that made it."
  request /v1/enroll --data-binary "@$work/request"

  field ca "$work/answer" | openssl base64 -d -A >"$work/ca.crt"
  field certificate "$work/answer" | openssl base64 -d -A >"$work/node.crt"
  field preboot-secret "$work/answer" >"$work/preboot_secret"
  openssl pkey -in "$dir/wireguard.pem" -outform DER | tail -c 32 | openssl base64 >"$work/wireguard.key"
  {
    line gateway "$gateway"
    line token-digest "$(token_digest)"
    sed -e '/^ca /d' -e '/^certificate /d' -e '/^preboot-secret /d' "$work/answer"
  } >"$work/enrollment"
  rm -f "$dir/confirmed"
  # The last of these marks the node as enrolled.
  keep "$work/ca.crt" "$work/node.crt" "$work/preboot_secret" "$work/wireguard.key" "$work/enrollment"
  rm -f "$dir/retry" "$work/request"
  say "Enrolled as $(field name "$dir/enrollment"), pending until $(field expires "$dir/enrollment")."
}

# install_package PACKAGE: at first boot apt may have no lists yet, or be busy.
install_package() {
  have apt-get || return 0
  say "Installing $1."
  for _ in 1 2 3 4 5; do
    DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends "$1" \
      </dev/null >&2 && return
    apt-get -qq update </dev/null >&2 || sleep 5
  done
}

# start_tunnel HOST PEER
start_tunnel() {
  if [ "$command" = join ]; then have wg || install_package wireguard-tools; fi
  need wg ip
  link=hfnode$(field id "$dir/enrollment" | cut -c 1-8)
  remove_link
  if ! ip link add "$link" type wireguard 2>/dev/null; then
    if [ "$command" = join ]; then have wireguard-go || install_package wireguard-go; fi
    have wireguard-go || quit 1 "Could not make a WireGuard link. Run as root, and load the module or install wireguard-go."
    LOG_LEVEL='' wireguard-go "$link" </dev/null >"$work/error" 2>&1 || quit 1 "wireguard-go failed: $(cat "$work/error")"
  fi
  wg set "$link" private-key "$dir/wireguard.key" peer "$(field tunnel-key "$dir/enrollment")" \
    endpoint "$1:$(field tunnel-port "$dir/enrollment")" allowed-ips "$2/32"
  ip address add "$(field tunnel-address "$dir/enrollment")/32" dev "$link"
  ip link set "$link" up
  ip route replace "$2/32" dev "$link"
}

remove_link() {
  ip link delete "$link" 2>/dev/null || return 0
  # wireguard-go takes a moment to notice, and holds the name until then.
  for _ in $(seq 50); do
    [ -e "/var/run/wireguard/$link.sock" ] || break
    sleep 0.1
  done
}

# The window may be a later one, with another fingerprint, so from here on the CA is what is pinned.
resume() {
  [ -s "$dir/enrollment" ] || quit 1 "$dir holds no enrollment. Run the agent's enroll first, or check --dir."
  fingerprint='' ca=$dir/ca.crt
}

# A server has no preboot, so a timer takes it to a new CA while a window is open. One that is disabled stays so.
install_timer() {
  { [ "$dir" = "$usual_dir" ] && [ -d /run/systemd/system ] && [ -f "$0" ]; } || return 0
  { cp "$0" "$work/agent" && update agent; } || return
  unit=/etc/systemd/system/hiveforge-refresh
  [ ! -s "$unit.timer" ] || return 0
  printf '%s\n' '[Unit]' "Description=Follow the organisation's CA" "ConditionPathExists=$dir/agent" \
    '[Service]' Type=oneshot NoNewPrivileges=yes LogLevelMax=notice "ExecStart=-/bin/sh $dir/agent refresh --wait 0" \
    >"$unit.service" &&
    printf '%s\n' '[Timer]' OnActiveSec=4min OnUnitInactiveSec=4min '[Install]' WantedBy=timers.target >"$unit.timer" &&
    chmod 644 "$unit.service" "$unit.timer" &&
    systemctl --quiet --no-block enable --now "${unit##*/}.timer"
}

ensure_timer() { install_timer || say "No timer could be installed. After the CA is replaced, run this agent's refresh."; }

confirm() {
  resume
  ensure_timer
  if [ -e "$dir/confirmed" ] && [ -z "$keep_tunnel" ]; then
    say "Already confirmed."
    return
  fi
  inside=$(field tunnel-gateway "$dir/enrollment")
  [ -n "$inside" ] || quit 1 "The gateway that enrolled this node had no tunnel, so it cannot be confirmed."
  host=$(field tunnel-host "$dir/enrollment")
  if [ -z "$host" ] || { [ "$command" = confirm ] && [ -n "$gateway" ]; }; then
    gateway=${gateway:-$(field gateway "$dir/enrollment")}
    host=${gateway%:*}
  fi
  start_tunnel "$host" "${inside%:*}"
  { line nonce "$(field nonce "$dir/enrollment")" && contact; } >"$work/request"
  gateway=$inside advice="This node may have expired or been revoked."
  silence=" UDP must reach $host too, and a node that has expired or been revoked is not answered."
  # On the gateway's own machine the request would otherwise come from the gateway's address.
  request /v1/confirm --interface "host!$(field tunnel-address "$dir/enrollment")" --data-binary "@$work/request"
  : >"$dir/confirmed"
  [ -z "$(field renewed "$work/answer")" ] || follow_gateway
  [ -z "$keep_tunnel" ] || link=
  say "Confirmed as $(field name "$dir/enrollment")."
}

# download PATH: as the node that this is, or else as nobody, who gets preboots alone.
download() {
  : >"$work/header"
  if [ -s "$dir/enrollment" ] || [ -z "$ca$fingerprint" ]; then
    resume
    gateway=${gateway:-$(field gateway "$dir/enrollment")}
    write_header
  fi
  [ -n "$gateway" ] || quit 2 "Give --gateway HOST:PORT."
  advice="There may be no such image, or this node may have expired or been revoked."
  request "$1" --header "@$work/header" --dump-header "$work/headers"
}

images() {
  download /v1/images
  cat "$work/answer"
  follow_gateway
}

fetch() {
  case $image in '' | *[!A-Za-z0-9._-]*) quit 2 "Give an image's name or digest, and a file." ;; esac
  [ -n "$target" ] || quit 2 "Give the file to save the image as."
  download "/v1/images/$image"
  digest=$(sha256 <"$work/answer")
  [ "$digest" = "$(tr -d '\r' <"$work/headers" | tr 'XID' 'xid' | sed -n 's/^x-image-digest: //p')" ] ||
    quit 1 "$image does not match its digest, and was not saved."
  mv -f "$work/answer" "$target.part"
  sync "$target.part" 2>/dev/null || :
  mv -f "$target.part" "$target"
  printf '%s\n' "$digest"
  follow_gateway
}

write_header() { printf 'Authorization: Bearer %s\n' "$(cat "$dir/preboot_secret")" >"$work/header"; }

sha256() { openssl dgst -sha256 -r | cut -d ' ' -f 1; }

# decoded NAME FILE
decoded() { sed -n "s/^$1 //p" "$2" | sed -n 1p | openssl base64 -d -A; }

# update NAME: copies that file into the identity's folder if it differs, since a waiting preboot must not wear its disk.
update() {
  ! cmp -s "$work/$1" "$dir/$1" || return 0
  cp "$work/$1" "$dir/$1.part" || return
  sync "$dir/$1.part" 2>/dev/null || :
  mv -f "$dir/$1.part" "$dir/$1"
}

# call TLS_NAME HOST:PORT PATH CURL_ARGUMENT...: one try. Sets status, and leaves the answer in $work/reply.
call() {
  url=https://$1$3 route=::$2
  shift 3
  status=$(curl -q --silent --globoff --noproxy '*' --cacert "$ca" --capath "$work" --connect-to "$route" \
    --connect-timeout 10 --max-time 20 --max-filesize 16777216 --output "$work/reply" --write-out '%{http_code}' \
    "$@" "$url") || [ "$status" = 403 ] || status=none
  [ "$status" = 200 ]
}

# certifies CA LIST OPTION...: whether that CA, or one that replaced it, certified the signer of a checked list.
certifies() {
  anchor=$1 signer=$2/signer.crt
  shift 2
  openssl verify -no_check_time -trusted "$anchor" -untrusted "$signer" "$@" "$signer" >/dev/null 2>&1
}

# check_list FILE LIST: checks a member list under the pinned CA, and unpacks it into the folder LIST.
check_list() {
  mkdir -p "$2"
  sed '/^signature /,$d' "$1" >"$2/signed"
  # This line is not signed, but the list has the digest of what it says.
  sed -n 's/^guard //p' "$1" >"$2/claim"
  {
    [ "$(sed -n 1p "$2/signed")" = 'hiveforge members 1' ] &&
      decoded ca "$2/signed" >"$2/ca.crt" &&
      decoded signer "$2/signed" >"$2/signer.crt" &&
      decoded signature "$1" >"$2/signature" &&
      certifies "$ca" "$2" -verify_hostname "$(sha256 <"$2/ca.crt" | cut -c 1-60).signer.hiveforge.invalid" &&
      { cmp -s "$ca" "$2/ca.crt" || certifies "$2/ca.crt" "$2"; } &&
      openssl x509 -in "$2/signer.crt" -noout -pubkey >"$2/signer.pub" &&
      openssl dgst -sha256 -verify "$2/signer.pub" -signature "$2/signature" "$2/signed"
  } >/dev/null 2>&1
}

# take_list LIST: pins the CA of a checked list, and keeps its revocations, which no later list under that CA takes back.
take_list() {
  # A replaced CA's lists count for nothing, since a removed admin can have made them.
  if ! cmp -s "$1/ca.crt" "$ca"; then : >"$work/revoked" && { rm -f "$dir/refused" || :; }; fi
  sed -n 's/^revoked //p' "$1/signed" | sort -u - "$work/revoked" >"$work/merged"
  mv "$work/merged" "$work/revoked"
  cp "$1/ca.crt" "$work/ca.crt"
  ca=$work/ca.crt
  # A disk that cannot be written does not stop this run from going by the list.
  { update revoked && update ca.crt; } || say "$dir cannot be written."
}

read_revoked() { cat "$dir/revoked" >"$work/revoked" 2>/dev/null || :; }

is_revoked() { [ -n "$1" ] && grep -qxF -e "$1" "$work/revoked"; }

# renew TLS_NAME HOST:PORT CURL_ARGUMENT...: fetches this node's certificate from the pinned CA. The second round reports it.
renew() {
  peer=$1 peer_address=$2
  shift 2
  for _ in 1 2; do
    echo "hiveforge renewal 1 $(sha256 <"$dir/ca.crt") $(openssl x509 -in "$dir/node.crt" -outform DER | sha256)" >"$work/held"
    openssl pkeyutl -sign -rawin -inkey "$dir/node.key" -in "$work/held" | openssl base64 -A >"$work/report"
    call "$peer" "$peer_address" /v1/certificate "$@" --header "@$work/header" --data-binary "@$work/report" || return
    mv "$work/reply" "$work/node.crt"
    openssl verify -no_check_time -trusted "$dir/ca.crt" "$work/node.crt" >/dev/null 2>&1 || return
    ! cmp -s "$work/node.crt" "$dir/node.crt" || return 0
    [ "$(openssl x509 -in "$work/node.crt" -noout -pubkey)" = "$(openssl pkey -in "$dir/node.key" -pubout)" ] || return
    update node.crt || return
    say "Moved to the organisation's new CA."
  done
}

# After other work with the gateway, which has succeeded whatever comes of this.
follow_gateway() {
  [ -s "$dir/enrollment" ] || return 0
  write_header
  read_revoked
  call "$tls_name" "$gateway" /v1/members || return 0
  check_list "$work/reply" "$work/list" || return 0
  take_list "$work/list"
  renew "$tls_name" "$gateway" || :
}

refresh() {
  given=$ca
  resume
  ensure_timer
  ca=${given:-$ca} gateway=${gateway:-$(field gateway "$dir/enrollment")}
  advice="It may be an old one, which an admin renews with: hiveforge-admin publish."
  request /v1/members
  read_revoked
  check_list "$work/answer" "$work/list" || quit 1 "The member list of $gateway is not signed under the pinned CA."
  # With --ca, what was heard under another CA is dropped.
  ca=$dir/ca.crt
  take_list "$work/list"
  ! is_revoked "$(field id "$dir/enrollment")" || quit 3 "This node is revoked."
  write_header
  renew "$tls_name" "$gateway" || quit 1 "$gateway gave this node no certificate (status $status). It may have expired."
}

# Leaves in $work/guards a line for each guard that a member list names: TLS_NAME HOST:PORT ID PIN ISSUED.
query_guards() {
  : >"$work/guards"
  heard='' newest=''
  for guard in $guards; do
    list=$work/list-$guard
    call "${guard%%@*}.node.hiveforge.invalid" "${guard#*@}" /v1/members || continue
    check_list "$work/reply" "$list" || continue
    heard="$heard $guard"
    if [ -z "$newest" ] || certifies "$newest/ca.crt" "$list"; then
      newest=$list
    elif ! certifies "$list/ca.crt" "$newest"; then
      quit 3 "The guards name two different CAs as the new one. A removed admin may have made one of them."
    fi
  done
  for guard in $heard; do
    list=$work/list-$guard member=${guard%%@*}
    cmp -s "$list/ca.crt" "$newest/ca.crt" || continue
    take_list "$list"
    read -r id pin <"$list/claim" || continue
    grep -qxF "member $(printf '%s %s %s' "$id" "$member" "$pin" | sha256)" "$list/signed" || continue
    # A machine's clock may be a day out.
    [ "$(date +%s)" -lt $(($(sed -n 's/^expires //p' "$list/signed") / 1000 + 86400)) ] || continue
    echo "$member.node.hiveforge.invalid ${guard#*@} $id $pin $(sed -n 's/^issued //p' "$list/signed")" >>"$work/guards"
  done
}

# Every guard is heard before any is shown the secret, and one refusal outweighs any number of admissions.
ask() {
  [ -n "$guards" ] || quit 2 "Give --guard NODE@HOST:PORT."
  if [ -s "$dir/ca.crt" ]; then ca=$dir/ca.crt; fi
  [ -n "$ca" ] || quit 2 "Give --ca: a guard is never taken on trust."
  own='' enrolled='' admitter=''
  : >"$work/header"
  if [ -s "$dir/enrollment" ] && [ -z "$as_new" ]; then
    own=$(field id "$dir/enrollment") enrolled=$(field enrolled "$dir/enrollment")
    write_header
  fi
  read_revoked
  query_guards
  ! is_revoked "$own" || quit 3 "This node is revoked."
  while read -r peer peer_address id pin issued; do
    # A guard whose list is older than this node cannot know it.
    if is_revoked "$id" || [ "$issued" -lt "${enrolled:-0}" ]; then continue; fi
    if call "$peer" "$peer_address" /v1/preboot --pinnedpubkey "$pin" --header "@$work/header"; then
      [ -n "$admitter" ] || { admitter="$peer $peer_address $pin" && mv "$work/reply" "$work/admission"; }
    elif [ "$status" = 403 ]; then
      [ -z "$own" ] || { echo "$id" >"$work/refused" && update refused; } || :
      quit 3 "The guard ${peer%%.*} refuses this machine."
    fi
  done <"$work/guards"
  if [ -z "$admitter" ]; then
    # Silence does not undo a refusal, unless the guard that gave it has been revoked.
    if [ -n "$own" ] && [ -s "$dir/refused" ] && ! is_revoked "$(cat "$dir/refused")"; then
      quit 3 "A guard has refused this machine, and none has admitted it since."
    fi
    quit 1 "No guard answers that is a member and has a current member list."
  fi
  cat "$work/admission"
  [ -n "$own" ] || return 0
  rm -f "$dir/refused" || :
  echo "$admitter" | { read -r peer peer_address pin && renew "$peer" "$peer_address" --pinnedpubkey "$pin"; } || :
}

clean_up() {
  [ -z "$link" ] || remove_link
  rm -rf "$work"
}

# Nothing runs before the last line, so a download that was cut short does nothing.
main() {
  command=${1:-} dir=$usual_dir host_key=/etc/ssh/ssh_host_ed25519_key.pub wait=300 key_id=01
  gateway='' ca='' fingerprint='' token_file='' module='' name='' token_label='' pin_file='' address='' ssh_port=''
  keep_tunnel='' image='' target='' link='' advice='' silence='' token='' guards='' as_new=''
  case $command in
  enroll | confirm | join | images | fetch | refresh | ask) shift ;;
  help | --help | -h) usage && exit ;;
  *) usage >&2 && exit 2 ;;
  esac
  while [ $# -gt 0 ]; do
    option=$1 value=${2:-}
    shift
    case $option in
    --help | -h) usage && exit ;;
    --keep-tunnel) keep_tunnel=yes && continue ;;
    --as-new) as_new=yes && continue ;;
    --*=*) value=${option#*=} option=${option%%=*} ;;
    --*) [ $# -eq 0 ] || shift ;;
    *)
      if [ "$command" != fetch ] || [ -n "$target" ]; then quit 2 "An argument has no option before it. See --help."; fi
      if [ -z "$image" ]; then image=$option; else target=$option; fi
      continue
      ;;
    esac
    case $option in
    --gateway) gateway=${value#https://} && gateway=${gateway%/} ;;
    --guard)
      case $value in *[!][A-Za-z0-9@.:-]*) value='' ;; [a-z0-9]*@?*:*[0-9]) ;; *) value='' ;; esac
      [ -n "$value" ] || quit 2 "--guard takes NODE@HOST:PORT."
      guards="$guards $value"
      ;;
    --ca) ca=$value ;;
    --fingerprint) fingerprint=$value ;;
    --token-file) token_file=$value ;;
    --admin-token) module=$value ;;
    --name) name=$value ;;
    --key-id) key_id=$value ;;
    --token-label) token_label=$value ;;
    --pin-file) pin_file=$value ;;
    --dir) dir=$value ;;
    --address) address=$value ;;
    --ssh-port) ssh_port=$value ;;
    --host-key) host_key=$value && { [ -s "$value" ] || quit 2 "$value is missing or empty. Check --host-key."; } ;;
    --wait) wait=$value ;;
    *) quit 2 "There is no option $option. See --help." ;;
    esac
    [ -n "$value" ] || quit 2 "$option needs a value."
  done
  # The gateway will not say what is wrong with a request, so these are checked here.
  case $wait in *[!0-9]* | 0?*) quit 2 "--wait takes a number of seconds." ;; esac
  case $ssh_port in *[!0-9]* | 0* | ??????*) ssh_port=65536 ;; esac
  [ "${ssh_port:-22}" -le 65535 ] || quit 2 "--ssh-port takes a port from 1 to 65535."
  case $address in *[!A-Za-z0-9.:-]*) quit 2 "--address takes a host name or an IP address." ;; esac
  case $name in *[!a-z0-9-]* | -* | *-) quit 2 "--name takes lower-case letters, digits and inner hyphens." ;; esac
  case $key_id in *[!0-9A-Fa-f]*) quit 2 "--key-id takes hexadecimal digits, such as 01." ;; esac
  case $gateway in '' | ?*:*[0-9]) ;; *) quit 2 "--gateway takes HOST:PORT." ;; esac
  case $fingerprint in '' | sha256//?*) ;; *) quit 2 "--fingerprint takes sha256//BASE64, as the token came with." ;; esac
  [ -z "$ca" ] || [ -r "$ca" ] || quit 2 "$ca cannot be read. Check --ca."
  [ -z "$ca" ] || [ -z "$fingerprint" ] || quit 2 "Give --ca or --fingerprint, not both."

  need curl openssl
  # Folders above it are shared with the rest of the system.
  (umask 022 && mkdir -p "$(dirname "$dir")")
  case $command in
  # These run again and again, and beside the others.
  refresh | ask) work=$(mktemp -d) ;;
  *) work=$dir/.agent-scratch && rm -rf "$work" ;;
  esac
  mkdir -p "$work" "$dir"
  trap clean_up EXIT
  trap 'exit 1' HUP INT TERM
  if [ -n "$ca" ]; then
    tr '\r' '\n' <"$ca" | tr -cd '\n -~' | sed '/^ *$/d' >"$work/pinned.crt"
    ca=$work/pinned.crt
  fi
  case $command in
  join)
    enroll
    confirm
    ;;
  *) "$command" ;;
  esac
}

export LC_ALL=C PATH="$PATH:/usr/sbin:/sbin"
main "$@"
