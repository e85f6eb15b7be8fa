# shellcheck shell=bash
# A certificate authority's refusals. tenants/up/retry-after-rate-limit.ts reads the two verdicts.

# Let's Encrypt under load answers rateLimited too, but with this text. Its answer to a HEAD request has the status alone.
CA_BUSY='Service busy|HTTP 503'
CA_BUSY_VERDICT="The certificate authority is busy, and the wall-clock cap left no time for another try. No quota is used up: run again in a few minutes."
# An order is not repeated with less time left than this.
ORDER_SECONDS=30

# Sets `pause`, the seconds to wait after one more busy answer. It stays under the minute after which Caddy tries again.
next_busy_pause() {
  local answers
  echo >>"$work/busy-answers"
  answers=$(wc -l <"$work/busy-answers")
  pause=$((answers < 3 ? answers * 15 : 45))
}

# Reads a CA's refusal for a quota and says when to come back.
quota_verdict() {
  local when advice="It gave no time to retry; its limits span up to a week."
  when=$(grep -oiE 'retry after [0-9][0-9TZ:. +-]*[0-9Z]( UTC)?' | tail -n 1 || :)
  [[ -z $when ]] || advice="Retry after ${when:12}."
  echo "The certificate authority answered rateLimited. $advice"
}
