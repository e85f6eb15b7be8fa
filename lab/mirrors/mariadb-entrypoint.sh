#!/bin/sh
# Starts MariaDB in the lab's image. On an empty volume it first sets it up from the variables that Docker Hub's image takes.
set -eu

case ${1:-} in -*) set -- mariadbd "$@" ;; esac
case ${1:-} in mariadbd | mysqld) ;; *) exec "$@" ;; esac
[ "$(id -u)" != 0 ] || chown -R mysql:mysql /var/lib/mysql /run/mysqld
[ ! -d /var/lib/mysql/mysql ] || exec "$@"

# setting NAME: MARIADB_NAME or MYSQL_NAME, or the file that either names with _FILE.
setting() {
  for name in "MARIADB_$1" "MYSQL_$1"; do
    value=$(printenv "$name") || { value=$(printenv "${name}_FILE") && value=$(cat "$value"); } || value=
    [ -z "$value" ] || break
  done
  printf %s "$value"
}

printenv() { eval "[ -n \"\${$1:-}\" ] && printf %s \"\$$1\""; }

literal() { printf "'%s'" "$(printf %s "$1" | sed "s/[\\\\']/\\\\&/g")"; }

root_password=$(setting ROOT_PASSWORD)
root_host=$(setting ROOT_HOST)
database=$(setting DATABASE)
user=$(setting USER)
password=$(setting PASSWORD)
if [ -n "$(setting RANDOM_ROOT_PASSWORD)" ]; then
  root_password=$(head -c 24 /dev/urandom | base64)
  echo "GENERATED ROOT PASSWORD: $root_password"
elif [ -z "$root_password${MARIADB_ALLOW_EMPTY_ROOT_PASSWORD:-}${MYSQL_ALLOW_EMPTY_PASSWORD:-}" ]; then
  echo "The database is new. Set MARIADB_ROOT_PASSWORD, MARIADB_RANDOM_ROOT_PASSWORD or MARIADB_ALLOW_EMPTY_ROOT_PASSWORD." >&2
  exit 1
fi

mariadb-install-db --auth-root-authentication-method=normal --skip-test-db --skip-name-resolve >/dev/null
# It takes no connection from outside until it is set up.
"$@" --skip-networking &
server=$!
until mariadb-admin --silent ping >/dev/null 2>&1; do
  kill -0 "$server"
  sleep 0.1
done

{
  echo "DELETE FROM mysql.global_priv WHERE user = 'root' AND host != 'localhost'; FLUSH PRIVILEGES;"
  [ -z "$database" ] || echo "CREATE DATABASE \`$database\`;"
  if [ -n "$user" ] && [ -n "$password" ]; then
    printf '%s\n' "CREATE USER $(literal "$user")@'%' IDENTIFIED BY $(literal "$password");"
    [ -z "$database" ] || printf '%s\n' "GRANT ALL ON \`$database\`.* TO $(literal "$user")@'%';"
  fi
  for host in localhost "${root_host:-%}"; do
    printf '%s\n' "GRANT ALL ON *.* TO root@$(literal "$host") IDENTIFIED BY $(literal "$root_password") WITH GRANT OPTION;"
  done
} | mariadb --user=root

as_root() { MYSQL_PWD=$root_password mariadb --user=root ${database:+"--database=$database"}; }
for file in /docker-entrypoint-initdb.d/*; do
  case $file in
    *.sql) as_root <"$file" ;;
    *.sql.gz) zcat "$file" | as_root ;;
    *.sh) sh "$file" ;;
  esac
done

kill "$server"
wait "$server"
exec "$@"
