#!/usr/bin/env bash
# Makes the fleet match tenants/. A tenant that had a file in the commit $1, and has none now, is destroyed.
set -euo pipefail
shopt -s inherit_errexit

# Whatever is not set here would be made anew on the runner, and be lost with it.
: "${HIVEFORGE_DATABASE_URL:?}" "${PULUMI_CONFIG_PASSPHRASE:?}" "${HIVEFORGE_AUDIT_KEY:?}"
before=${1:?Name the commit before the merge.}
failed=0

# Prints "SLUG FILE" for each tenant. It fails if any file is bad, whose tenant would look as if it had been deleted.
tenants_in() {
  if [[ -d $1/tenants ]]; then hiveforge fleet "$1/tenants"; fi
}

slugs() {
  cut -d ' ' -f 1 | sort
}

# The status is 3 while some tenant has something left over.
standing() {
  { hiveforge status --json || (($? == 3)); } |
    node -e 'for (const { slug, stack } of JSON.parse(fs.readFileSync(0))) if (stack) console.log(slug)' | sort
}

tenants=$(tenants_in .)
wanted=$(slugs <<<"$tenants")

# Every tenant, not only those of this merge: an unchanged one is skipped, and one that failed is tried again.
files=()
while read -r _ file; do
  [[ -z $file ]] || files+=("./$file")
done <<<"$tenants"
if ((${#files[@]} > 0)); then hiveforge rollout --yes "${files[@]}" || failed=$?; fi

old=$(mktemp -d)
trap 'rm -rf "$old"' EXIT
had=
# The first push has no commit before it.
if git cat-file -e "$before^{commit}" 2>/dev/null; then
  git archive "$before" | tar -x -C "$old"
  had=$(tenants_in "$old" | slugs) || had=
fi

built=$(standing)
for slug in $(comm -23 <(echo "$built") <(echo "$wanted")); do
  if grep -qxF "$slug" <<<"$had"; then
    hiveforge destroy "$slug" --yes || failed=$?
  else
    echo "::warning::$slug has no file, and is still billed. If it should go, run: hiveforge destroy $slug"
  fi
done
exit "$failed"
