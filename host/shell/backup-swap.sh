# shellcheck shell=bash
# Putting unpacked data in the place of the live data. Until a swap is committed, backup-resume.sh undoes it.

# make_stage STAMP PATH
make_stage() {
  local mount
  locate "$1" "$2"
  findmnt -rno TARGET >"$work/mounts"
  while read -r mount; do
    printf -v mount %b "$mount"
    [[ $mount/ != "$path"/* ]] ||
      fail "$mount is a mount point, so $path cannot be swapped. Mount the disk elsewhere, and link to a folder on it."
  done <"$work/mounts"
  # What a killed restore had unpacked goes, unless a swap still has to be undone with it.
  [[ -e $HOLD/swaps ]] || rm -rf --one-file-system "${stage%"$1"}"*
  mkdir -p "${stage%/*}"
  mkdir -m 0700 "$stage"
}

# merge_certificates STAMP PATH live|backup: of two valid certificates for a name, takes that side's. Keeps the rest.
merge_certificates() {
  local certificate
  locate "$1" "$2"
  rm -rf "$stage/data/locks"
  for certificate in "$stage"/data/certificates/*/*/*.crt; do
    [[ -f $certificate ]] || continue
    if has_expired "$certificate" || { [[ $3 == live ]] && ! has_expired "$path${certificate#"$stage"/data}"; }; then
      rm -r "${certificate%/*}"
    fi
  done
  add_the_rest --exclude ./locks
  # Caddy's user has another number on another server.
  chown -hR caddy:caddy "$stage/data"
}

# merge_wildcard STAMP PATH LINEAGE live|backup: of two valid wildcards, takes that side's. Keeps the rest of certbot's store.
merge_wildcard() {
  local side=backup
  locate "$1" "$2"
  if [[ $4 == live ]] && ! has_expired "$path/live/$3/cert.pem"; then
    side=live
  elif has_expired "$stage/data/live/$3/cert.pem"; then
    warn "The backup's wildcard certificate has expired, so the server keeps its own."
    side=live
  fi
  if [[ $side == live ]]; then
    rm -rf "$stage"/data/{live,archive}/"$3" "$stage/data/renewal/$3.conf"
    add_the_rest
  else
    add_the_rest --exclude "./live/$3" --exclude "./archive/$3"
  fi
  [[ ! -d $stage/data/archive ]] || chmod 0700 "$stage"/data/{live,archive}
}

has_expired() { ! openssl x509 -in "$1" -noout -checkend 0 &>/dev/null; }

# add_the_rest [TAR_OPTION...]: copies from the live folder whatever the unpacked one lacks.
add_the_rest() {
  [[ -d $path ]] || return 0
  "${TAR[@]}" --create --file - "$@" --directory "$path" . |
    "${TAR[@]}" --extract --file - --skip-old-files --directory "$stage/data"
}

# keep_live_files STAMP PATH SUFFIX...: each suffix names a file below PATH, or if it is empty PATH itself.
keep_live_files() {
  local suffix
  locate "$1" "$2"
  for suffix in "${@:3}"; do
    rm -rf "$stage/data$suffix"
    mkdir -p "$(dirname "$stage/data$suffix")"
    [[ ! -e $path$suffix ]] || cp -a "$path$suffix" "$stage/data$suffix"
  done
}

# drop_travelled_files STAMP PATH LINES: each line is a digest and then a suffix as above. A file that still has that
# digest is an earlier release's and no data, so the present release puts its own there, if it has one.
drop_travelled_files() {
  local line file newest
  locate "$1" "$2"
  decode "$3" >"$work/travelled"
  while IFS= read -r line; do
    file=$stage/data${line:64}
    # The app may have made a link of any part of that path.
    [[ -f $file && $(realpath -e "$file") == "$file" && $(sha256sum <"$file") == "${line:0:64}"* ]] || continue
    if [[ $file != "$stage/data" ]]; then
      rm "$file"
      continue
    fi
    # A file that is mounted by itself has to be there for the swap.
    newest=$(find "$STATE/releases" -maxdepth 1 -name '[0-9]*' 2>/dev/null | sort -V | tail -n 1 || :)
    newest+=/files${2#/opt/forge/app}
    [[ ! -f $newest ]] || cp -p "$newest" "$file"
  done <"$work/travelled"
}

# keep_live_vpn_key STAMP PATH: unless the server has lost it.
keep_live_vpn_key() {
  locate "$1" "$2"
  if [[ -s $path ]] && ! cmp -s "$path" "$stage/data"; then
    warn "The VPN's key was replaced after the backup, so the server keeps the new one."
    cp -a "$path" "$stage/data"
  fi
}

# withhold_retired_vpn_key STAMP PATH RETIRED_PUBLIC_KEY...
withhold_retired_vpn_key() {
  locate "$1" "$2"
  [[ -s $path ]] && is_among "$(wg pubkey <"$stage/data")" "${@:3}" || return 0
  warn "The backup's VPN key was rotated, so the server keeps its own. Its peers need PublicKey = $(wg pubkey <"$path")"
  cp -a "$path" "$stage/data"
}

# merge_ctfd_admins STAMP PATH ADMIN revoked|same
#
# CTFd keeps its admins' passwords and API tokens in its database. Those that the live database has since dropped are
# made useless in the unpacked one. Nothing is copied over, since an intruder may be the reason for the restore.
merge_ctfd_admins() {
  local line
  locate "$1" "$2"
  [[ -f $stage/data/ctfd.db ]] || return 0
  [[ ! -L $stage/data/ctfd.db ]] || fail "The backup's ctfd.db is a link, so its admins cannot be checked."
  python3 -c '
import sqlite3, sys, urllib.parse
unpacked, live_path, admin_name, is_revoked = *sys.argv[1:4], sys.argv[4] == "revoked"
USERS = "SELECT id, created, password, type, banned FROM users"
try:
    live = sqlite3.connect("file:" + urllib.parse.quote(live_path) + "?mode=ro", uri=True)
    live_users = set(live.execute(USERS))
    live_tokens = set(live.execute("SELECT user_id, value FROM tokens"))
except sqlite3.Error:
    live_users, live_tokens = set(), set()

db = sqlite3.connect(unpacked)
try:
    users = list(db.execute(USERS))
except sqlite3.DatabaseError as error:
    if not any(cause in str(error) for cause in ("not a database", "no such table")):
        raise
    print(f"The ctfd.db of the backup is not a database that CTFd can use: {error}.")
    sys.exit()
# The empty database of a new server says nothing of what was revoked.
is_related = bool({user[:2] for user in users} & {user[:2] for user in live_users})
note = db.execute("SELECT value FROM config WHERE key = ?", ["hiveforge_admin"]).fetchone()
noted_id, _, noted_email = (note[0] if note else "0  ").split(" ", 2)
for user in users:
    user_id, _, password, kind, _ = user
    if kind != "admin":
        continue
    name, email = db.execute("SELECT name, email FROM users WHERE id = ?", [user_id]).fetchone()
    is_ours = user_id == int(noted_id) or name == admin_name or email == noted_email
    is_stale = is_ours and is_revoked
    if is_stale or (is_related and user not in live_users):
        # A hash that no password has. CTFd fails on one that is malformed.
        db.execute("UPDATE users SET password = ? WHERE id = ?", [password and password[:-31] + "." * 31, user_id])
        if is_ours:
            # Without its hash in the note, ensure_front_page sets the current password.
            db.execute("UPDATE config SET value = ? WHERE key = ?", [f"{noted_id}  {noted_email}", "hiveforge_admin"])
        else:
            print(f"The CTFd admin {name!r} was changed or removed after the backup, and has no password until you set one.")
    tokens = set(db.execute("SELECT user_id, value FROM tokens WHERE user_id = ?", [user_id]))
    dropped = tokens - live_tokens if is_related or is_stale else set()
    db.executemany("DELETE FROM tokens WHERE user_id = ? AND value = ?", dropped)
    if dropped:
        print(f"{len(dropped)} of the API tokens of the CTFd admin {name!r} may have been revoked, and are not restored.")
db.commit()
' "$stage/data/ctfd.db" "$path/ctfd.db" "$3" "$4" >"$work/notes" ||
    fail "The admins in the backup's ctfd.db cannot be checked. Choose another backup."
  while IFS= read -r line; do warn "$line"; done <"$work/notes"
}

# swap STAMP PATH
swap() {
  within_hold "$1"
  locate "$1" "$2"
  [[ -e $stage/data ]] || fail "What was unpacked for $path is gone."
  will_change "Replacing $path."
  printf '%s\0' "$path" "$stage/data" "$old" >>"$HOLD/swaps"
  sync -f "$HOLD" "$stage"
  if [[ -e $path ]]; then
    mv -T "$path" "$old"
    fact old "$old"
  fi
  mv -T "$stage/data" "$path"
  sync -f "$path"
}

# commit STAMP [PROJECT...]: the projects stay stopped until they are brought up with their secrets.
commit() {
  local project
  within_hold "$1"
  will_change "The restored data stays."
  for project in "${@:2}"; do notify "$project"; done
  rm -f "$HOLD/swaps"
  sync "$HOLD"
  xargs -r systemctl start <"$HOLD/units" || warn "Caddy did not start at once."
}

# tidy STAMP PATH keep-old|drop-old
tidy() {
  locate "$1" "$2"
  [[ ! -e $HOLD/swaps ]] || fail "A swap has not been undone yet."
  rm -rf --one-file-system "$stage"
  [[ $3 == drop-old && -e $old ]] || return 0
  will_change "Deleting the data that $path had."
  rm -rf --one-file-system "$old"
}
