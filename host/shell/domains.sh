# shellcheck shell=bash
# Customers' own domains. The program in host/domains/ decides which are served, so none of that is drift.

# apply_domains PROGRAM: a domain that waits fails nothing, and neither does one that the time is too short for.
apply_domains() {
  local code=0
  [[ $mode == apply ]] || return 0
  read_time_left
  ((left > 20)) || return 0
  timeout "$((left < 65 ? left - 20 : 45))" python3 -B "$1" apply "$work/facts" || code=$?
  ((code == 0 || code == 124))
}

# inspect_domains PROGRAM
inspect_domains() {
  [[ -d $1 ]] || return 0
  timeout 45 python3 -B "$1" look "$work/facts" >"$work/overdue" || (($? == 124))
  [[ ! -s $work/overdue ]] || finding "$(<"$work/overdue")"
}

# remove_domains PATH...: the last is the timer's file.
remove_domains() {
  [[ -e ${!#} ]] || return 0
  will_change "The tenant has no domains on this server any more."
  systemctl disable -q --now forge-domains.timer
  systemctl stop forge-domains.service || :
  rm -rf "$@"
  systemctl daemon-reload
}

# probe_app_with_domains PROJECT PORT DOMAINS HOST PATH [SETUP_PATH]
probe_app_with_domains() { keep_trying unless_stopped caddy app_is_up_anywhere "${@:2}" || fail_with_containers "$1"; }

# An app may send every visitor on to its SITE_URL. That name may not point here yet, so the app itself is asked for it.
app_is_up_anywhere() {
  local port=$1 domains=" $2 " host=$3 status
  follow_redirects "https://$host$4" || return 1
  echo "https://$host$4 answered $status."
  [[ $status == 2?? ]] || return 1
  (($# > 4)) || return 0
  status=$(status_of "$host" "$5") || return 1
  [[ $status != 2?? ]] || fail_no_retry "https://$host$5 is open: its first visitor would become the admin."
}

# follow_redirects URL: sets `status` to that of the last answer.
follow_redirects() {
  local url=$1 name answer hop route
  for ((hop = 0; hop <= 10; hop++)); do
    [[ $url =~ ^https?://([^/:?#]+)(:[0-9]+)?(.*)$ ]] || return 0
    name=${BASH_REMATCH[1],,} route=(--resolve "$host:443:127.0.0.1" --resolve "$host:80:127.0.0.1")
    if [[ $domains == *" $name "* ]]; then
      url=http://$name${BASH_REMATCH[3]}
      route=(--connect-to "::127.0.0.1:$port" -H "X-Forwarded-Host: $name" -H 'X-Forwarded-Proto: https' -H 'X-Forwarded-For: 127.0.0.1')
    fi
    answer=$(curl -qsSg --noproxy '*' -m 5 --cacert "$(trust_store)" "${route[@]}" -o "$work/body" -w '%{http_code} %{redirect_url}' "$url") || return 1
    status=${answer%% *} url=${answer#* }
  done
}
