import { appendFileSync, copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll } from "vitest";
import { run } from "../../../core/process";
import { type ImageFile, packImages } from "../../../enrollment/boot/images";
import { installPackages } from "../../../lab/system/packages";
import { unpackPackages } from "../../../lab/system/unpack";

const folders: string[] = [];
afterAll(() => folders.forEach((folder) => rmSync(folder, { recursive: true, force: true })));

export function scratch(): string {
  folders.push(mkdtempSync("/dev/shm/hf-boot-"));
  return folders.at(-1)!;
}

/** Returns a PATH with tftpd on it. */
export async function installBootTools(): Promise<string> {
  const packages = ["sbsigntool", "libengine-pkcs11-openssl", "libwrap0", "curl"];
  await installPackages(packages, process.env, console.log);
  return `${await unpackPackages(["tftpd-hpa"], process.env)}/usr/sbin:${process.env.PATH}`;
}

/** A small EFI program that differs by `mark`. */
export async function efiProgram(mark: string): Promise<string> {
  const stubs = await unpackPackages(["systemd-boot-efi"], process.env);
  const path = join(scratch(), "image.efi");
  copyFileSync(join(stubs, "usr/lib/systemd/boot/efi/linuxx64.efi.stub"), path);
  appendFileSync(path, mark.padEnd(64));
  return path;
}

/** The key of an organisation's build system. */
export async function buildKey(name: string, bits = 2048) {
  const cwd = scratch();
  const [key, path] = [join(cwd, "key.pem"), join(cwd, "certificate.pem")];
  await run([
    "openssl",
    "req",
    "-x509",
    "-newkey",
    `rsa:${bits}`,
    "-nodes",
    "-keyout",
    key,
    "-out",
    path,
    "-subj",
    `/CN=${name}`,
  ]);
  return signerOf(key, path);
}

export function signerOf(key: string, path: string) {
  return {
    key,
    path,
    certificate: readFileSync(path, "utf8"),
    async sign(image: string) {
      const signed = join(scratch(), "signed.efi");
      await run(["sbsign", "--key", key, "--cert", path, "--output", signed, image]);
      return signed;
    },
  };
}

/** The images as a window finds them once it has pulled them. */
export function pulled(images: ImageFile[]): string {
  const folder = join(scratch(), "images");
  mkdirSync(folder);
  for (const [name, bytes] of packImages(images)) writeFileSync(join(folder, name), bytes);
  return folder;
}

export function flipByte(path: string, at = 5000): string {
  const bytes = readFileSync(path);
  bytes[at]! ^= 1;
  writeFileSync(path, bytes);
  return path;
}
