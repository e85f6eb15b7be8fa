# shellcheck shell=bash
# Writes the lines that host/report.ts reads. A step's own text is masked, made printable and cut to size.

# The input sets these ahead of the script: the steps' secret arguments, and every form of what is to be masked.
# Where it gives only how the forms begin, mask_lengths says how long each is (see host/masks.ts).
declare -a secrets mask_lengths
declare masks

begin_report() {
  output_budget=36000
  mapfile -d '' -t hidden < <(decode "${masks:-}")
  secrets+=() mask_lengths+=()
}

report() {
  [[ -z ${transcript:-} ]] || { printf '[forge] %s\n' "$1" >>"$transcript"; } 2>/dev/null
  printf '[forge] %s\n' "$1"
}

# report_step STATUS EXIT_CODE MILLISECONDS
report_step() {
  # Steps that pass leave room for the evidence of one that does not.
  local line most=4000 spare=$((output_budget - 12000))
  [[ $1 == ok || $1 == changed ]] || most=8000 spare=$((output_budget / 2))
  report_file '|' "$work/output" "$((spare < most ? spare : most))"
  [[ ! -s $work/facts ]] || printable <"$work/facts" | while IFS= read -r line; do report "fact $line"; done
  report_file warning "$work/warnings" "$((output_budget < 4000 ? output_budget : 4000))"
  report "$1 (exit $2, $3 ms)"
}

# report_file WORD FILE BYTES: as many of the file's last lines as fit.
report_file() {
  [[ -s $2 ]] || return 0
  local LC_ALL=C lines first used=0
  read_if_plain "$2" || mapfile -t lines < <(masked_tail "$2" | cut -b -400 | printable)
  for ((first = ${#lines[@]}; first > 0 && ${#lines[@]} - first < 80; first--)); do
    ((used + ${#lines[first - 1]} + 17 <= $3)) || break
    used=$((used + ${#lines[first - 1]} + 17))
  done
  output_budget=$((output_budget - used))
  ((first == 0)) || report "$1 (earlier lines left out)"
  for (( ; first < ${#lines[@]}; first++)); do report "$1 ${lines[first]}"; done
}

# Sets `lines` from a short file of printable ASCII with nothing to mask, which spares most steps fifteen processes.
read_if_plain() {
  local text form
  # `read` passes only if it stopped before the end, at a NUL or at the limit.
  ! IFS= read -r -d '' -n 400 text <"$1" || return 1
  [[ $text != *[!$'\n'\ -~]* ]] || return 1
  for form in "${hidden[@]}"; do [[ $text != *"$form"* ]] || return 1; done
  mapfile -t lines <<<"${text%$'\n'}"
}

# Masks before and after unprintable characters go, since a secret may hold one or be split by one.
masked_tail() {
  local window=65536 longest=0 skip=0 form length
  for form in "${hidden[@]}"; do ((${#form} <= longest)) || longest=${#form}; done
  for length in "${mask_lengths[@]}"; do ((length <= longest)) || longest=$length; done
  # The excerpt may start inside a secret. Its first bytes are dropped, and the rest of that secret with them.
  (($(stat -c %s "$1") <= window + longest)) || skip=$longest
  tail -c "$((window + longest))" "$1" | tr -d '\0' | mask "$skip" | printable | mask 0
}

# mask SKIP: finds every match before it masks any, so that of two secrets that overlap no part is left.
# Perl is part of every Debian and Ubuntu system.
mask() {
  # shellcheck disable=SC2016
  { printf '%s\0' "$1" "${mask_lengths[*]}" "${hidden[@]}" && cat && printf '\0'; } | perl -0 -C0 -e '
    chomp(my ($skip, $lengths, @forms) = <STDIN>);
    my $marked = my $text = pop @forms;
    my @lengths = split " ", $lengths;
    for my $form (@forms) {
      my ($at, $done, $length) = (-1, 0, shift @lengths);
      while (($at = index $text, $form, $at + 1) >= 0) {
        # On to the end of the line, as colour codes inside a form make it longer.
        my $end = $length ? index $text, "\n", $at + $length : $at + length $form;
        $end = length $text if $end < 0;
        $done = $at if $done < $at;
        substr($marked, $done, $end - $done) = "\0" x ($end - $done);
        $done = $end;
      }
    }
    print substr($marked, $skip) =~ s/\0+/[redacted]/gr'
}

# Valid UTF-8 without colour codes or control characters.
printable() {
  { iconv -c -f UTF-8 -t UTF-16LE 2>/dev/null || :; } | iconv -f UTF-16LE -t UTF-8 |
    LC_ALL=C sed -E 's/\x1b\[[0-9;?]*[A-Za-z]//g; s/\t/  /g; s/\r+$//; s/\r/\n/g; s/\xc2[\x80-\x9f]//g' |
    LC_ALL=C tr -d '\000-\011\013-\037\177'
}
