import { join, posix, relative, sep } from "node:path";
import { InputError } from "../../core/errors";
import type { Environment } from "../../core/home";
import { realPathOf, requireWithin } from "../../spec/confine";
import { specFilesIn, withoutBases } from "../../spec/tenant-files";
import { readTenantFile } from "../../tenants/preview/many-files";
import type { TenantFile } from "../../tenants/preview/types";
import type { ChangedFile } from "./pull-request";

export interface Checkouts {
  /** The repository with the pull request merged, and without it. */
  head: string;
  base: string;
  /** The folder of the tenants' files, from the repository's root. */
  folder: string;
}

type Listed = Required<TenantFile>;

/** What tenants refer to, such as a compose file, belongs below or beside their folder. Only a base file may be in it. */
function tenantFilesIn(root: string, folder: string, env: Environment): Listed[] | undefined {
  const names = specFilesIn(join(root, folder));
  if (!names) return undefined;
  requireWithin(root, join(root, folder));
  const files = names.map((name) => ({
    path: join(root, folder, name),
    file: posix.join(folder, name),
    confineTo: root,
  }));
  return withoutBases(files, env);
}

/** A tenant's own file and those that it names, with what any link among them leads to, as the repository names them. */
function sourcesOf(tenant: Listed, env: Environment): string[] {
  const paths = [tenant.path];
  readTenantFile(tenant, { env, keyOptional: true, onFile: (path) => paths.push(path) });
  return paths
    .flatMap((path) => [relative(tenant.confineTo, path), relative(realPathOf(tenant.confineTo), realPathOf(path))])
    .map((path) => path.replaceAll(sep, "/"));
}

/**
 * Sorts a fleet's files by whether a pull request touches them. GitHub's names are only ever compared with the
 * checkouts' own, and never opened.
 * @param changed Undefined if not known, when every tenant counts as touched.
 */
export function touchedTenants(
  { head, base, folder }: Checkouts,
  changed: readonly ChangedFile[] | undefined,
  env: Environment,
): Record<"files" | "others" | "former", Listed[]> {
  const [now, before] = [tenantFilesIn(head, folder, env), tenantFilesIn(base, folder, env)];
  if (!now && !before)
    throw InputError.at("folder", `The repository has no folder ${folder}. Name that of the tenants' files.`);
  const names = new Set(changed?.flatMap(({ filename, previous_filename }) => [filename, previous_filename]));
  // A name that is not a file's is that of a link to a folder, or of a submodule.
  const isNamed = (path: string): boolean =>
    path.split("/").some((_, index, parts) => names.has(parts.slice(0, index + 1).join("/")));
  // A file that has left a mounted folder is no longer among the tenant's own.
  const holdsNamed = (path: string): boolean => [...names].some((name) => name?.startsWith(`${path}/`));
  const isTouched = (tenant: Listed): boolean =>
    !changed || isNamed(tenant.file) || sourcesOf(tenant, env).some((path) => isNamed(path) || holdsNamed(path));
  const files = (now ?? []).filter(isTouched);
  return {
    files,
    others: (now ?? []).filter((tenant) => !files.includes(tenant)),
    former: (before ?? []).filter(isTouched),
  };
}
