#!/bin/sh
# hiveforge's enrollment agent. It runs under dash and busybox, from cloud-init or in an initrd.
# Secrets pass through files, pipes and the shell's own printf, never through a command line.
set -eu
umask 077

usage() {
  cat <<'END'
Usage: agent enroll --gateway HOST:PORT TRUST PROOF   get an identity; the node is then pending
       agent confirm                                  return the nonce through WireGuard
       agent join --gateway HOST:PORT TRUST PROOF     both, installing WireGuard's tools if need be
       agent images [--gateway HOST:PORT]             list the boot images, as KIND NAME DIGEST
       agent fetch IMAGE FILE [--gateway HOST:PORT]   download a boot image and check its digest

TRUST  --ca FILE, or --fingerprint sha256//BASE64
PROOF  --token-file FILE (- is standard input), or
       --admin-token MODULE --name NODE [--key-id HEX] [--token-label LABEL] [--pin-file FILE]

  --dir DIR        where the identity is kept (/var/lib/hiveforge/node)
  --address HOST   where SSH reaches this machine (default: where the gateway sees it)
  --ssh-port PORT  (default: 22)
  --host-key FILE  (/etc/ssh/ssh_host_ed25519_key.pub, if it is there)
  --wait SECONDS   how long to keep trying (300)
  --keep-tunnel    leave WireGuard up after confirming

Exits 0 when done, 1 on failure, 2 on bad usage and 3 when the gateway refuses.
END
}

# What every gateway's certificate is for, whatever its address.
tls_name=gateway.hiveforge.invalid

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
  give_up=$(($(date +%s) + wait)) pause=1 patience=$((wait > 0 && wait < 30 ? wait : 30))
  while :; do
    code=0
    : >"$work/answer"
    status=$(curl -q --silent --show-error --globoff --noproxy '*' --connect-to "::$gateway" --connect-timeout "$patience" \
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

token_digest() { [ -z "$token" ] || printf %s "$token" | openssl dgst -sha256 -r | cut -d ' ' -f 1; }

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
  # A key that needs the PIN is hidden until the login.
  case $token_flags in *'login required'*) shown=$(tr -d ': ' <"$work/keys" | sed -n "/^ID$key_id\$/p") ;; *) shown=all ;; esac
  [ -z "$shown" ] || quit 1 "Key $key_id signs without the PIN, for whoever finds the token. Use a key that needs it."
}

prove_by_admin() {
  need pkcs11-tool
  key_id=$(printf %s "$key_id" | tr A-F a-f)
  check_admin_token
  line certificate "$(openssl dgst -sha256 -r "$work/admin.der" | cut -d ' ' -f 1)" >"$work/certificate"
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

confirm() {
  resume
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
  request /v1/confirm --data-binary "@$work/request"
  : >"$dir/confirmed"
  [ -z "$keep_tunnel" ] || link=
  say "Confirmed as $(field name "$dir/enrollment")."
}

# download PATH: as the node that this is, or else as nobody, who gets preboots alone.
download() {
  : >"$work/header"
  if [ -s "$dir/enrollment" ] || [ -z "$ca$fingerprint" ]; then
    resume
    gateway=${gateway:-$(field gateway "$dir/enrollment")}
    printf 'Authorization: Bearer %s\n' "$(cat "$dir/preboot_secret")" >"$work/header"
  fi
  [ -n "$gateway" ] || quit 2 "Give --gateway HOST:PORT."
  advice="There may be no such image, or this node may have expired or been revoked."
  request "$1" --header "@$work/header" --dump-header "$work/headers"
}

images() {
  download /v1/images
  cat "$work/answer"
}

fetch() {
  case $image in '' | *[!A-Za-z0-9._-]*) quit 2 "Give an image's name or digest, and a file." ;; esac
  [ -n "$target" ] || quit 2 "Give the file to save the image as."
  download "/v1/images/$image"
  digest=$(openssl dgst -sha256 -r "$work/answer" | cut -d ' ' -f 1)
  [ "$digest" = "$(tr -d '\r' <"$work/headers" | tr 'XID' 'xid' | sed -n 's/^x-image-digest: //p')" ] ||
    quit 1 "$image does not match its digest, and was not saved."
  mv -f "$work/answer" "$target.part"
  sync "$target.part" 2>/dev/null || :
  mv -f "$target.part" "$target"
  printf '%s\n' "$digest"
}

clean_up() {
  [ -z "$link" ] || remove_link
  rm -rf "$work"
}

# Nothing runs before the last line, so a download that was cut short does nothing.
main() {
  command=${1:-} dir=/var/lib/hiveforge/node host_key=/etc/ssh/ssh_host_ed25519_key.pub wait=300 key_id=01
  gateway='' ca='' fingerprint='' token_file='' module='' name='' token_label='' pin_file='' address='' ssh_port=''
  keep_tunnel='' image='' target='' link='' advice='' silence='' token=''
  case $command in
  enroll | confirm | join | images | fetch) shift ;;
  help | --help | -h) usage && exit ;;
  *) usage >&2 && exit 2 ;;
  esac
  while [ $# -gt 0 ]; do
    option=$1 value=${2:-}
    shift
    case $option in
    --help | -h) usage && exit ;;
    --keep-tunnel) keep_tunnel=yes && continue ;;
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
  work=$dir/.agent-scratch
  rm -rf "$work"
  mkdir -p "$work"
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
