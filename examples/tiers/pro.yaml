# yaml-language-server: $schema=../../tenant.schema.json#/definitions/keys
# CTFd on MariaDB and Redis. Unlike the default app, which is on SQLite, it can import an event from a CTFd export.
baseDomain: ctfhive.test
servers:
  - role: edge
    plan: g6-standard-2
  - role: app
    plan: g6-standard-4
app:
  ctfd: true
  compose:
    services:
      app:
        image: ctfd/ctfd:3.8.7
        ports: ["8000:8000"]
        environment:
          DATABASE_URL: mysql+pymysql://ctfd:ctfd@db/ctfd
          REDIS_URL: redis://cache:6379
          UPLOAD_FOLDER: /var/uploads
          LOG_FOLDER: /var/log/CTFd
          WORKERS: "4"
        volumes: [uploads:/var/uploads, logs:/var/log/CTFd]
        networks: [default, storage]
        depends_on:
          db: { condition: service_healthy }
          cache: { condition: service_healthy }
        cap_drop: [ALL]
        security_opt: ["no-new-privileges:true"]
        pids_limit: 1024
      db:
        image: mariadb:10.11
        command: [--character-set-server=utf8mb4, --collation-server=utf8mb4_unicode_ci]
        environment:
          MARIADB_DATABASE: ctfd
          # No secret: only CTFd can reach the database. MariaDB reads it once, so it could not follow a rotation either.
          MARIADB_USER: ctfd
          MARIADB_PASSWORD: ctfd
          # root can log in only from inside this container, as with `hiveforge exec TENANT db -- mariadb`.
          MARIADB_ROOT_HOST: localhost
          MARIADB_ALLOW_EMPTY_ROOT_PASSWORD: "1"
        volumes: [db:/var/lib/mysql]
        networks: [storage]
        healthcheck:
          test: [CMD, healthcheck.sh, --connect, --innodb_initialized]
          interval: 5s
          start_period: 2m
      cache:
        image: redis:7
        volumes: [cache:/data]
        networks: [storage]
        healthcheck:
          test: [CMD, redis-cli, ping]
          interval: 5s
    networks:
      # It has no route out. Keep any service that you add, such as a challenge, off it.
      storage: { internal: true }
    volumes: { uploads: {}, logs: {}, db: {}, cache: {} }
