/** Tells what an app has written on the operator's machine from what is meant to travel. */
import { closeSync, openSync, readdirSync, readSync } from "node:fs";
import { join, posix } from "node:path";
import { hasCode, unlessThrows } from "../../core/errors";
import { LITTER } from "./disk";
import type { Reference } from "./mounts";

/** Where the usual images of databases keep their data. */
const DATA_TARGET =
  /^\/(var\/lib\/(postgresql|mysql|mongodb|redis|clickhouse|rabbitmq|influxdb2?|cassandra|kafka)|data\/(db|configdb)|usr\/share\/(elastic|open)search\/data|opt\/couchdb\/data|var\/opt\/mssql|bitnami\/(postgresql|mysql|mariadb|mongodb|redis))(\/|$)/;

/** Files that PostgreSQL, MySQL, MongoDB, Redis, RocksDB, LMDB, Lucene, MinIO and a few others make. */
const DATA_NAME =
  /^(PG_VERSION|ibdata1|aria_log_control|WiredTiger|mongod\.lock|appendonlydir|MANIFEST-\d+|data\.mdb|node\.lock|segments_\w+|\.minio\.sys|.+\.(rdb|aof|ibd|mdf|bolt|duckdb|mv\.db))$/;

const SQLITE_HEADER = Buffer.from("SQLite format 3\0");

/** A folder with more is over the limit of what travels in any case. */
const MOST_ENTRIES_SEEN = 2000;

export function isDatabaseFile(path: string): boolean {
  const head = Buffer.alloc(SQLITE_HEADER.length);
  unlessThrows(() => {
    const descriptor = openSync(path, "r");
    try {
      readSync(descriptor, head);
    } finally {
      closeSync(descriptor);
    }
  });
  return head.equals(SQLITE_HEADER) || DATA_NAME.test(posix.basename(path));
}

export const isDataTarget = ({ target = "" }: Reference): boolean => DATA_TARGET.test(target);

/**
 * Whether a folder has a database's files in it, or a folder that only a container's user may read.
 * @param isAllData It is mounted where a database keeps its files, so anything in it counts.
 */
export function holdsData(folder: string, isPassedOver: (path: string) => boolean, isAllData: boolean): boolean {
  const folders = [folder];
  let seen = 0;
  for (const each of folders) {
    let entries;
    try {
      entries = readdirSync(each, { withFileTypes: true });
    } catch (error) {
      return hasCode(error, "EACCES");
    }
    for (const entry of entries) {
      const path = join(each, entry.name);
      if (++seen > MOST_ENTRIES_SEEN) return false;
      if (isPassedOver(path) || LITTER.test(entry.name)) continue;
      if (isAllData || DATA_NAME.test(entry.name) || (entry.isFile() && isDatabaseFile(path))) return true;
      if (entry.isDirectory()) folders.push(path);
    }
  }
  return false;
}

const FILE_NAME =
  /(?<=.)\.(?!d$)[a-z][a-z0-9]{0,9}$|^[A-Z][a-z]+file$|^(\.env|\.ht\w+|\.\w+rc|htpasswd|crontab|authorized_keys)$/;

/** Whether a mounted path that does not exist is more likely a forgotten file than a folder for data. */
export function looksLikeFile({ key, target = "", isFolder }: Reference): boolean {
  if (isFolder || target.endsWith("/")) return false;
  return [key, target].some((path) => FILE_NAME.test(posix.basename(path)));
}
