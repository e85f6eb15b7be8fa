# shellcheck shell=bash
# HTTPS to this server's own Caddy. No resolver is asked, and certificates are always checked.

trust_store() {
  if [[ -f /etc/forge/ca-bundle.pem ]]; then echo /etc/forge/ca-bundle.pem; else echo /etc/ssl/certs/ca-certificates.crt; fi
}

# status_of HOST PATH [CURL_OPTION...]
status_of() {
  curl -qsSg --noproxy '*' -m 5 --cacert "$(trust_store)" --resolve "$1:443:127.0.0.1" --resolve "$1:80:127.0.0.1" \
    -o "$work/body" -w '%{http_code}' "${@:3}" "https://$1$2"
}

# handshake NAME [OPENSSL_OPTION...]: a wildcard is tried through one name under it.
handshake() {
  timeout 5 openssl s_client -connect 127.0.0.1:443 -servername "${1/\*/any-name}" "${@:2}" </dev/null
}

serves_trusted_certificate() {
  local answer
  answer=$(handshake "$1" -brief -CAfile "$(trust_store)" -verify_return_error -verify_hostname "${1/\*/any-name}" 2>&1) && return
  echo "$1 has no trusted certificate: $(grep -m 1 -iE 'error|errno' <<<"$answer" | sed 's/.*alert internal error.*/Caddy has none to serve yet./')"
  return 1
}

# is_near_expiry FILE: renewal is due with a third of the lifetime left, so at a sixth it has been failing.
is_near_expiry() {
  local from until margin
  from=$(date -d "$(openssl x509 -in "$1" -noout -startdate | cut -d = -f 2)" +%s)
  until=$(date -d "$(expiry_of "$1")" +%s)
  margin=$(((until - from) / 6))
  ((until - EPOCHSECONDS < (margin < 15 * 86400 ? margin : 15 * 86400)))
}

expiry_of() { openssl x509 -in "$1" -noout -enddate | cut -d = -f 2; }
