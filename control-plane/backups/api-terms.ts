/** Rewrites what the library's messages say of the commands `backup` and `restore`, for a caller of the API. */
import { HiveforgeError, InputError, messageOf } from "../../core/errors";

const SETTING = "HIVEFORGE_BACKUP_REPOSITORY";
const PATHS: Partial<Record<string, string>> = {
  "--repo": SETTING,
  "--snapshot": "backup",
  "--from": "from",
  "--registry-only": "registryOnly",
};

export const pathInApi = (path: string): string => PATHS[path] ?? path;

export function backupTerms(text: string, slug: string): string {
  const route = `/tenants/${slug}`;
  return text
    .replace("`hiveforge up FILE --repair`", `POST ${route}/repair`)
    .replace("pass --partial", `POST ${route}/backups?partial=true`)
    .replace(/`hiveforge backup (\S+) --list`/, "GET /tenants/$1/backups")
    .replace(/pass --from ([\w-]+)/, 'send "from": "$1"')
    .replace("with --registry-only", 'with "registryOnly": true')
    .replace("leave out --backup-first", 'send "backupFirst": false')
    .replace(", unless it has --keep-all", "")
    .replace(", or start `serve` once with --forget-backups to use the default one", " for it")
    .replace("--repo puts", `${SETTING} puts`);
}

/** An error keeps its code, by which a worker knows to wait for a tenant that is busy. */
export function backupError(error: unknown, slug: string): Error {
  if (error instanceof InputError) {
    return new InputError(
      error.problems.map(({ path, message }) => ({ path: pathInApi(path), message: backupTerms(message, slug) })),
    );
  }
  return error instanceof HiveforgeError ? error : new Error(backupTerms(messageOf(error), slug));
}
