import { readdirSync, realpathSync } from "node:fs";
import { join, posix, relative, sep } from "node:path";
import { InputError, unlessThrows } from "../../core/errors";
import { ifPresent } from "../../core/files";
import type { Environment } from "../../core/home";
import { requireWithin } from "../../spec/confine";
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

/** Every YAML or JSON file directly in the folder. What tenants refer to, such as a compose file, belongs below or beside it. */
function tenantFilesIn(root: string, folder: string): Listed[] | undefined {
  const entries = ifPresent(() => readdirSync(join(root, folder), { withFileTypes: true }));
  if (entries) requireWithin(root, join(root, folder));
  return entries
    ?.filter((entry) => !entry.isDirectory() && /^[^.].*\.(ya?ml|json)$/s.test(entry.name))
    .map(({ name }) => ({ path: join(root, folder, name), file: posix.join(folder, name), confineTo: root }))
    .sort((a, b) => (a.file < b.file ? -1 : 1));
}

function realPathOf(path: string): string {
  return unlessThrows(() => realpathSync(path)) ?? path;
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
  const [now, before] = [tenantFilesIn(head, folder), tenantFilesIn(base, folder)];
  if (!now && !before)
    throw InputError.at("folder", `The repository has no folder ${folder}. Name that of the tenants' files.`);
  const names = new Set(changed?.flatMap(({ filename, previous_filename }) => [filename, previous_filename]));
  // A name that is not a file's is that of a link to a folder, or of a submodule.
  const isNamed = (path: string): boolean =>
    path.split("/").some((_, index, parts) => names.has(parts.slice(0, index + 1).join("/")));
  const isTouched = (tenant: Listed): boolean =>
    !changed || isNamed(tenant.file) || sourcesOf(tenant, env).some(isNamed);
  const files = (now ?? []).filter(isTouched);
  return {
    files,
    others: (now ?? []).filter((tenant) => !files.includes(tenant)),
    former: (before ?? []).filter(isTouched),
  };
}
