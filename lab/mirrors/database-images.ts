/** The real MariaDB and Redis from Debian 12's packages, which start as the images of those names on Docker Hub do. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type ImageRecipe, LIBC } from "./stand-in-images";

const LIBRARIES = [...LIBC, "lib/*-linux-*/*.so*", "usr/lib/*-linux-*/*.so*"];
const ENV = ["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/bin", "LANG=C.UTF-8"];

function accounts(user: string, home: string): Record<string, string> {
  return {
    "etc/passwd": `root:x:0:0::/:/bin/sh\n${user}:x:999:999::${home}:/bin/sh\n`,
    "etc/group": `root:x:0:\n${user}:x:999:\n`,
  };
}

const MARIADB_SETTINGS = `[client-server]
socket = /run/mysqld/mysqld.sock

[mariadbd]
user = mysql
datadir = /var/lib/mysql
skip-name-resolve

!includedir /etc/mysql/conf.d
`;

/** It takes any of the original's flags. The server listens on TCP only once it is set up and InnoDB has recovered. */
const MARIADB_HEALTH = "#!/bin/sh\nexec mariadb-admin --protocol=tcp --silent ping >/dev/null 2>&1\n";

/** Docker Hub's Redis is built with its protected mode off. */
const REDIS_ENTRYPOINT = `#!/bin/sh
case $1 in -* | *.conf) set -- redis-server "$@" ;; esac
[ "$1" = redis-server ] || exec "$@"
shift
[ "$(id -u)" = 0 ] || exec redis-server "$@" --protected-mode no
chown -R redis .
exec start-stop-daemon -S -c redis:redis -n none -a /usr/bin/redis-server -- "$@" --protected-mode no
`;

export function databaseImages(): ImageRecipe[] {
  return [
    {
      repository: "library/mariadb",
      tags: /^10(\.11(\.\d+)?)?$/,
      detail: "Debian's MariaDB 10.11, built on the first pull",
      packages: ["busybox-static", "mariadb-server-core", "mariadb-client"],
      take: [
        ...LIBRARIES,
        "usr/sbin/mariadbd",
        ...["mariadb", "mariadb-admin", "mariadb-check", "mariadb-dump", "mariadb-install-db"].map(
          (name) => `usr/bin/${name}`,
        ),
        ...["mysql", "mysqladmin", "mysqldump", "my_print_defaults", "resolveip"].map((name) => `usr/bin/${name}`),
        "usr/share/mysql",
      ],
      files: {
        ...accounts("mysql", "/var/lib/mysql"),
        "etc/mysql/my.cnf": MARIADB_SETTINGS,
        "usr/local/bin/docker-entrypoint.sh": readFileSync(join(__dirname, "mariadb-entrypoint.sh"), "utf8"),
        "usr/local/bin/healthcheck.sh": MARIADB_HEALTH,
        "usr/local/bin/mysqld": '#!/bin/sh\nexec mariadbd "$@"\n',
      },
      folders: ["var/lib/mysql", "run/mysqld", "etc/mysql/conf.d", "docker-entrypoint-initdb.d"],
      config: {
        Env: ENV,
        Entrypoint: ["docker-entrypoint.sh"],
        Cmd: ["mariadbd"],
        ExposedPorts: { "3306/tcp": {} },
        Volumes: { "/var/lib/mysql": {} },
      },
    },
    {
      repository: "library/redis",
      tags: /^7(\.0(\.\d+)?)?(-alpine|-bookworm)?$/,
      detail: "Debian's Redis 7.0, built on the first pull",
      packages: ["busybox-static", "redis-server"],
      take: [...LIBRARIES, "usr/bin/redis-*"],
      files: { ...accounts("redis", "/data"), "usr/local/bin/docker-entrypoint.sh": REDIS_ENTRYPOINT },
      folders: ["data"],
      config: {
        Env: ENV,
        WorkingDir: "/data",
        Entrypoint: ["docker-entrypoint.sh"],
        Cmd: ["redis-server"],
        ExposedPorts: { "6379/tcp": {} },
        Volumes: { "/data": {} },
      },
    },
  ];
}
