import { availableParallelism } from "node:os";
import { dirname, resolve } from "node:path";
import { InputError, messageOf } from "../../core/errors";
import { requireWithin } from "../../spec/confine";
import { clashesInFiles } from "../../spec/domain-claims";
import { readSpecFile } from "../../spec/file";
import type { ParseOptions } from "../../spec/parse";
import { withoutBases } from "../../spec/tenant-files";
import { PriceList } from "../cost";
import { progressOf } from "../shared/session";
import { masked, redactorFor } from "./mask-secrets";
import { NOTHING, type PreviewRequest, parseForPreview, previewRemoval, previewSpec } from "./one-tenant";
import type { FilePreview, PreviewOptions, TenantFile } from "./types";

export interface PreviewFilesOptions extends Omit<PreviewOptions, "folder" | "confineTo"> {
  /** Files as they were before the change. A tenant that is in one of these, and in no file now, is shown as destroyed. */
  former?: readonly TenantFile[];
  /** The fleet's other files, which are not previewed. No two files may have the same tenant. */
  others?: readonly TenantFile[];
}

type Read = { file: string } & ((PreviewRequest & { error?: undefined }) | { spec?: undefined; error: unknown });

/** Each preview runs an engine and half a dozen plugins. */
const AT_ONCE = Math.min(4, Math.ceil(availableParallelism() / 2));

export function readTenantFile({ path, file = path, confineTo }: TenantFile, options: ParseOptions): Read {
  try {
    if (confineTo !== undefined) requireWithin(confineTo, path);
    return { file, ...parseForPreview(readSpecFile(path), { ...options, folder: dirname(resolve(path)), confineTo }) };
  } catch (error) {
    return { file, error };
  }
}

function unusable(file: string, error: unknown): FilePreview {
  const outcome: Pick<FilePreview, "status"> & Partial<FilePreview> =
    error instanceof InputError
      ? { status: "refused", refusals: [...error.problems] }
      : { status: "failed", error: messageOf(error) };
  return { file, slug: null, name: null, ...structuredClone(NOTHING), ...outcome };
}

async function inTurns<Result>(jobs: (() => Promise<Result>)[]): Promise<Result[]> {
  const results: Result[] = [];
  const queue = jobs.entries();
  const work = async (): Promise<void> => {
    for (const [index, job] of queue) results[index] = await job();
  };
  // After an abort, every engine still has to end and have its folder removed.
  for (const outcome of await Promise.allSettled(Array.from({ length: AT_ONCE }, work))) {
    if (outcome.status === "rejected") throw outcome.reason;
  }
  return results;
}

/** Previews each file's tenant. What is wrong with one file is that file's result, and hides no other. A base file has none. */
export async function previewFiles(
  files: readonly TenantFile[],
  options: PreviewFilesOptions = {},
): Promise<FilePreview[]> {
  const env = options.env ?? process.env;
  const shared = { ...options, prices: options.prices ?? new PriceList(env) };
  const redactor = redactorFor(env);
  const { note } = progressOf(options);
  const read = (all: readonly TenantFile[] = [], keyOptional = true): Read[] =>
    [...new Map(all.map((each) => [resolve(each.path), each])).values()].map((each) =>
      readTenantFile(each, { env, keyOptional }),
    );
  const tenants = withoutBases([...files, ...(options.others ?? [])], env);
  const isTenant = (file: TenantFile): boolean => tenants.includes(file);
  const [current, former] = [read(files.filter(isTenant), false), read(withoutBases(options.former ?? [], env))];
  const fleet = [...current, ...read(options.others?.filter(isTenant))];

  const edits = current.map(({ file, ...request }) => async (): Promise<FilePreview> => {
    if (!request.spec) return masked(unusable(file, request.error), redactor);
    const { slug, name } = request.spec;
    const rival = fleet.find((other) => other.file !== file && other.spec?.slug === slug);
    if (rival) {
      const message = `"${slug}" is also the tenant of ${rival.file}. Set another \`slug\` in one of the two.`;
      return { ...unusable(file, InputError.at("slug", message)), slug, name };
    }
    const others = fleet.flatMap((other) => (other.spec ? { ...other.spec, file: other.file } : []));
    const clashes = clashesInFiles(request.spec, others);
    if (clashes.length > 0) return { ...unusable(file, new InputError(clashes)), slug, name };
    note(`Previewing ${slug}.`);
    return { file, ...(await previewSpec(request, shared, current.length > 1)) };
  });

  const removals = former
    // A file that is still there but cannot be read may well have the same tenant.
    .filter(
      (old) => !fleet.some((now) => (old.spec && now.spec ? now.spec.slug === old.spec.slug : now.file === old.file)),
    )
    .map(({ file, spec, error }) => async (): Promise<FilePreview> => {
      if (spec) return { file, ...(await previewRemoval(spec, shared)) };
      const message =
        "A tenant's file is deleted, and its last version cannot be read. If that tenant exists, its data is at stake.";
      return masked({ ...unusable(file, error), dangers: [{ kind: "destroyed", message }] }, redactor);
    });
  return inTurns([...edits, ...removals]);
}
