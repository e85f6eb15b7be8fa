# shellcheck shell=bash
# What CTFd's set-up would have made, had it not been closed from the start.
#
# Without a front page, "/" answers 404. CTFd itself makes the preset admin only at the first login, so a visitor who
# registers its address before then locks it out; and it goes on accepting the password of that day, whatever the
# preset becomes. The preset that was last applied is noted in the database, so that a password which the admin has
# chosen stays until the preset changes.

# ensure_front_page PROJECT PORT SERVICE
ensure_front_page() {
  local container changes
  if ! keep_trying app_answers "$2"; then
    [[ $mode == apply ]] || will_change "The app does not answer."
    show_containers "$1"
    fail "The app does not answer."
  fi
  container=$(docker ps -q --filter "label=com.docker.compose.project=$1" --filter "label=com.docker.compose.service=$3" \
    --filter label=com.docker.compose.oneoff=False)
  changes=$(complete_setup "$container")
  [[ -z $changes ]] || will_change "$changes"
}

app_answers() { curl -qsS --noproxy '*' -m 5 -o /dev/null "http://127.0.0.1:$1/"; }

# Prints what is wrong, and in apply mode puts it right. CTFd's own create_app would write to the database and call home.
complete_setup() {
  docker exec "$1" python3 -c '
import importlib.util, sys
if importlib.util.find_spec("CTFd") is None:
    print("This image does not hold the CTFd package, so there is no database to set up.", file=sys.stderr)
    sys.exit()
from flask import Flask
from CTFd.cache import cache, clear_pages
from CTFd.models import Admins, Configs, Pages, Users, db
from CTFd.utils import set_config
from CTFd.utils.crypto import hash_password, verify_password
app = Flask("setup")
app.config.from_object("CTFd.config.Config")
db.init_app(app)
cache.init_app(app)
app.app_context().push()
applying = sys.argv[1] == "apply"
name, email, password = (str(app.config["PRESET_ADMIN_" + key]) for key in ("NAME", "EMAIL", "PASSWORD"))

if Pages.query.filter_by(route="index").first() is None:
    print("CTFd has no front page.")
    if applying:
        db.session.add(Pages(route="index", title="Welcome", content="# Welcome", draft=False))
        db.session.commit()
        clear_pages()

# Not by get_config, whose cache in the container outlasts a restore of the database.
note = Configs.query.filter_by(key="hiveforge_admin").first()
noted_id, noted_hash, noted_email = (note.value if note else "0  ").split(" ", 2)
same_password = noted_hash and verify_password(password, noted_hash)
if same_password and noted_email == email:
    sys.exit()
print("The admin of CTFd does not have the current address and password.")
if not applying:
    sys.exit()
holder = Users.query.filter_by(email=email).first()
if holder and holder.type != "admin":
    sys.exit(f"In CTFd, {email} belongs to a user who is not an admin. Delete that user or change adminEmail, then run again.")
copies = Admins.query.filter((Admins.id == int(noted_id)) | (Admins.name == name) | (Admins.email == email)).all()
admin = holder or next(iter(copies), None) or Admins(name=name, password=password, verified=True, hidden=True)
admin.email = email
db.session.add(admin)
for copy in [] if same_password else copies:
    copy.password = password
db.session.commit()
# Sessions live in the cache, and the admin pages do not check them against the password.
cache.clear()
set_config("hiveforge_admin", f"{admin.id} {hash_password(password)} {email}")
' "$mode"
}
