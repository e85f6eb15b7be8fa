# shellcheck shell=bash
# Reading and adding ufw's rules. Ours bear the comment "forge".

# Every rule, in order, in the words that would add it. This works while ufw is off too.
ufw_rules() {
  command -v ufw >/dev/null || return 0
  ufw show added | sed -n 's/^ufw //p'
}

ufw_is_on() { [[ $(ufw status 2>/dev/null) == *'Status: active'* ]]; }

denies_by_default() { grep -qE '^DEFAULT_INPUT_POLICY="?(DROP|REJECT)' /etc/default/ufw; }

# Deletes a rule as `ufw_rules` printed it. xargs reads the quotes around an application's name.
delete_rule() {
  local rule=${1%% comment \'*}
  if [[ $rule == route\ * ]]; then rule="route delete ${rule#route }"; else rule="delete $rule"; fi
  xargs ufw --force <<<"$rule" >/dev/null
}

# ssh_rule_is_first PORT [FIRST_RULE]
ssh_rule_is_first() {
  local first=${2-$(ufw_rules | sed -n 1p)}
  [[ ${first%% comment *} == "allow $1/tcp" ]]
}

# ufw does not move a rule, and will not insert one beside a `limit` or `deny` for the same port. While such a rule is
# taken out, another that matches the same packets holds the port open.
allow_ssh_first() {
  local rule clashing stand_in=(allow proto tcp from any port 1:65535 to any port "$1")
  mapfile -t clashing < <(ufw_rules | grep -E "^(allow|limit|deny|reject)( log(-all)?)? $1/tcp( |$)" || :)
  ((${#clashing[@]} == 0)) || ufw prepend "${stand_in[@]}" comment forge >/dev/null
  for rule in "${clashing[@]}"; do delete_rule "$rule"; done
  ufw prepend allow "$1/tcp" comment forge >/dev/null
  ((${#clashing[@]} == 0)) || ufw delete "${stand_in[@]}" >/dev/null
}

# rules_cover PORT[-LAST]/PROTOCOL RULE...: whether one of the rules, such as 80, 80/tcp or 1:9/udp, allows it all.
rules_cover() {
  local span=${1%/*} protocol=${1#*/} rule
  for rule in "${@:2}"; do
    [[ $rule =~ ^([0-9]+)(:([0-9]+))?(/$protocol)?$ ]] || continue
    ((${span%-*} < BASH_REMATCH[1] || ${span#*-} > ${BASH_REMATCH[3]:-${BASH_REMATCH[1]}})) || return 0
  done
  return 1
}
