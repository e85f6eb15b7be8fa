/* The key that signs the member list. It is kept on disk, since revoking a node must not wait for an admin's token. */
import { join } from "node:path";
import { z } from "zod";
import { parseObject } from "../../core/data";
import { InputError } from "../../core/errors";
import { replaceFile, readIfPresent } from "../../core/files";

/** All in PEM. */
const signerFile = z.object({
  v: z.literal(1),
  key: z.string(),
  certificate: z.string(),
  /** The CA that issued `certificate`. */
  authority: z.string(),
  /** That CA's cross-certificates, newest first. */
  chain: z.string(),
});

export type Signer = Omit<z.infer<typeof signerFile>, "v">;

const signerPath = (folder: string): string => join(folder, "signer.json");

export function readSigner(folder: string): Signer | undefined {
  const text = readIfPresent(signerPath(folder));
  if (text === undefined) return undefined;
  const { data } = signerFile.safeParse(parseObject(text.trim()));
  if (data) return data;
  throw InputError.at(
    signerPath(folder),
    "is damaged or from a later release. Upgrade hiveforge, or delete it and run `hiveforge-admin publish`.",
  );
}

export function writeSigner(folder: string, signer: Signer): void {
  replaceFile(signerPath(folder), `${JSON.stringify({ v: 1, ...signer })}\n`);
}
