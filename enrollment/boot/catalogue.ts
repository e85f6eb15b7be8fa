/** Holds the published images to the organisation's signing policy. Only what passes is listed as served. */
import { existsSync } from "node:fs";
import { chmod, copyFile, open, readFile, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { InputError } from "../../core/errors";
import { replaceFile, readIfPresent } from "../../core/files";
import { type Environment, privateFolder } from "../../core/home";
import { serialQueue } from "../../core/lock";
import { CATALOGUE_FILE, fileNameOf, formatImageList, type Image, parseImageList } from "./images";
import { digestOfFile, openIntact, SERVED_FILE } from "./served";
import { attachSignature, beside, isSignedBy, signDetached, type SigningToken } from "./signing";

export interface CatalogueOptions {
  /** What `packImages` gave, on the window's tmpfs. Every copy that is made of an image stays in it. */
  folder: string;
  policy: "build" | "provisioner";
  /** Certificates in PEM: the build system's under `build`, today's admins' under `provisioner`. */
  signers: readonly string[];
  /** A lasting folder for the admins' signatures, which hold nothing of an image but its hash. */
  approvals: string;
  /** The environment of the token's PKCS#11 module. @default this process's */
  env?: Environment;
}

export interface CatalogueEntry extends Image {
  status: "served" | "awaiting-approval" | "refused";
  /** Why it is not served, and what to do. */
  reason?: string;
  /** The file as it is served. An admin's signature changes its digest and size. */
  served?: Pick<Image, "digest" | "size">;
}

export async function openCatalogue(options: CatalogueOptions): Promise<Catalogue> {
  const text = readIfPresent(join(options.folder, CATALOGUE_FILE));
  const catalogue = new Catalogue(options, text === undefined ? [] : parseImageList(text, CATALOGUE_FILE));
  await catalogue.review();
  return catalogue;
}

export class Catalogue {
  readonly folder: string;
  private entries: CatalogueEntry[] = [];
  private readonly followers = new Set<() => Promise<void>>();
  private readonly inTurn = serialQueue();

  constructor(
    private options: CatalogueOptions,
    private readonly published: readonly Image[],
  ) {
    this.folder = options.folder;
  }

  list(): CatalogueEntry[] {
    return [...this.entries];
  }

  /** Has `follower` awaited after each change, until the returned function is called. */
  follow(follower: () => Promise<void>): () => void {
    this.followers.add(follower);
    return () => this.followers.delete(follower);
  }

  /** Verifies every image again, against new signers if they are given. */
  review(signers = this.options.signers): Promise<void> {
    return this.inTurn(async () => {
      this.options = { ...this.options, signers };
      await this.publish(await Promise.all(this.published.map((image) => this.verify(image))));
    });
  }

  /** Signs the image of that digest with an admin's token. The approval holds in later windows too. */
  approve(digest: string, token: SigningToken): Promise<CatalogueEntry> {
    return this.inTurn(async () => {
      const image = this.approvable(digest);
      const signature = await beside(this.pathOf(image), async (work) => {
        const [copy, output] = [join(work, "image.efi"), join(work, "signature")];
        if (!(await this.copyIntact(image, copy))) throw new Error(`${image.name} ${ALTERED}`);
        await signDetached(copy, token, output, this.options.env ?? process.env);
        if (!(await this.signedWith(copy, output))) throw new Error("The signature that the token made is no admin's.");
        return readFile(output);
      });
      privateFolder(this.options.approvals);
      replaceFile(this.approvalOf(image), signature.toString("base64"));
      const approved = await this.verify(image);
      const withDigest = (entry: CatalogueEntry): CatalogueEntry => ({
        ...approved,
        name: entry.name,
        kind: entry.kind,
      });
      await this.publish(this.entries.map((entry) => (entry.digest === image.digest ? withDigest(entry) : entry)));
      return approved;
    });
  }

  private approvable(digest: string): Image {
    if (this.options.policy === "build") {
      throw InputError.at(
        "digest",
        "the signing policy is build, under which images arrive signed. Publish it signed.",
      );
    }
    const wanted = digest
      .trim()
      .toLowerCase()
      .replace(/^sha256:/, "");
    const image = this.published.find((candidate) => candidate.digest === wanted);
    if (image) return image;
    throw InputError.at(
      "digest",
      "is that of no published image. Give all 64 digits that sha256sum prints for the file.",
    );
  }

  private verify(image: Image): Promise<CatalogueEntry> {
    return this.options.policy === "build" ? this.verifyBuilt(image) : this.verifyApproved(image);
  }

  private async verifyBuilt(image: Image): Promise<CatalogueEntry> {
    const file = await openIntact(this.folder, image);
    if (!file) return { ...image, status: "refused", reason: ALTERED };
    await file.close();
    if (await isSignedBy(this.pathOf(image), this.options.signers)) {
      return { ...image, status: "served", served: { digest: image.digest, size: image.size } };
    }
    const reason = "has no valid signature by a build certificate of the organisation. Sign it and publish it again.";
    return { ...image, status: "refused", reason };
  }

  private verifyApproved(image: Image): Promise<CatalogueEntry> {
    const waiting = (why: string): CatalogueEntry => ({
      ...image,
      status: "awaiting-approval",
      reason: `${why}. Run \`hiveforge enroll sign ${image.digest}\`.`,
    });
    return beside(this.pathOf(image), async (work) => {
      const [copy, signature] = [join(work, "image.efi"), join(work, "signature")];
      if (!(await this.copyIntact(image, copy))) return { ...image, status: "refused", reason: ALTERED };
      if (!existsSync(this.approvalOf(image))) return waiting("has not been approved");
      await writeFile(signature, Buffer.from(await readFile(this.approvalOf(image), "utf8"), "base64"));
      if (!(await this.signedWith(copy, signature))) return waiting("has no approval by one of today's admins");
      const served = await measure(copy);
      await rename(copy, this.pathOf(served));
      return { ...image, status: "served", served };
    });
  }

  /** It is the copy that is checked, so what is signed is what was approved. */
  private async copyIntact(image: Image, copy: string): Promise<boolean> {
    if (!existsSync(this.pathOf(image))) return false;
    await copyFile(this.pathOf(image), copy);
    await chmod(copy, 0o600);
    return (await measure(copy)).digest === image.digest;
  }

  private async signedWith(image: string, signature: string): Promise<boolean> {
    return (await attachSignature(image, signature)) && isSignedBy(image, this.options.signers);
  }

  private async publish(entries: CatalogueEntry[]): Promise<void> {
    this.entries = entries;
    const served = entries.flatMap(({ name, kind, served }) => (served ? [{ name, kind, ...served }] : []));
    if (entries.length > 0) replaceFile(join(this.folder, SERVED_FILE), formatImageList(served));
    for (const follower of this.followers) await follower();
  }

  private pathOf(image: Pick<Image, "digest">): string {
    return join(this.folder, fileNameOf(image));
  }

  /** PKCS#7, in base64. */
  private approvalOf({ digest }: Image): string {
    return join(this.options.approvals, `${digest}.v1.p7`);
  }
}

const ALTERED = "does not have the digest with which it was published. Close the window and open another.";

async function measure(path: string): Promise<Pick<Image, "digest" | "size">> {
  const file = await open(path);
  try {
    return { digest: await digestOfFile(file), size: (await file.stat()).size };
  } finally {
    await file.close();
  }
}
