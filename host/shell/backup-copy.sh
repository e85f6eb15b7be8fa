# shellcheck shell=bash
# Data to and from the operator, on descriptors 7 and 6. An archive has one entry at its top, named "data".

TAR=(tar --numeric-owner --xattrs '--xattrs-include=*')

# pack PATH [MEMBER...]: a file or a folder, or with members only those of the folder.
pack() {
  local path names member
  path=$(realpath -e "$1")
  names=("./${path##*/}")
  if (($# > 1)); then
    names=(--no-recursion "${names[@]}" --recursion)
    for member in "${@:2}"; do [[ ! -e $path/$member ]] || names+=("./${path##*/}/$member"); done
  fi
  begin_digest
  # Without access times, and in order, what has not changed is stored once.
  "${TAR[@]}" --create --file - --format=posix --pax-option=delete=atime,delete=ctime --sort=name --sparse \
    --transform 's,^\./[^/]*,data,S' --directory "${path%/*}/" "${names[@]}" | tee "$work/stream" >&7
  end_digest
}

# unpack STAMP PATH BYTES SHA256
unpack() {
  locate "$1" "$2"
  local free
  free=$(df -B1 --output=avail "$stage" | tail -n 1)
  ((free > $3 + (64 << 20))) ||
    fail "Unpacking beside $path takes $(numfmt --to=iec "$3"), and $(numfmt --to=iec $((free))) is free. Make room there."
  will_change "Unpacking beside $path."
  begin_digest
  tee "$work/stream" <&6 | { "${TAR[@]}" --extract --file - --same-permissions --directory "$stage" && cat >/dev/null; }
  end_digest
  [[ $digest == "$4" ]] || fail "What arrived is not what was backed up."
}

# locate STAMP PATH: sets `path` to where the data really is, `stage` to where a backup is unpacked, and `old` to
# where the data goes that the backup replaces. All are on one file system, so that a swap is two renames.
locate() {
  path=$(realpath -m "$2")
  stage=${path%/*}/.${path##*/}.forge-new-$1
  # shellcheck disable=SC2034
  old=${path%/*}/.${path##*/}.forge-old-$1
}

begin_digest() {
  rm -f "$work/stream"
  mkfifo "$work/stream"
  sha256sum <"$work/stream" >"$work/digest" &
  digester=$!
}

end_digest() {
  wait "$digester"
  read -r digest _ <"$work/digest"
  fact sha256 "$digest"
}
