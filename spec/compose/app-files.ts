/** The files that travel with a compose file, as a spec holds them. */
import { isUtf8 } from "node:buffer";
import { posix } from "node:path";
import { MASK } from "../../core/secret";
import { cleanText, decodeText } from "../../core/text";

/** Text alone is a file that is not executable. A mapping has one of `text` and `base64`. */
export type AppFile = string | { text?: string; base64?: string; executable?: boolean };

/** By their paths from the compose file's folder, each of which starts with `./` or `../`. */
export type AppFiles = Record<string, AppFile>;

/** Each server's copy is in the stack, which the engine writes whole after every step. */
export const MAX_FILES_BYTES = 2 * 1024 * 1024;
export const MAX_FILES = 250;

export const DOT_ENV = "./.env";

export function appFileOf(bytes: Buffer, executable: boolean): AppFile {
  // A mask in a spec's text is refused, so a file that has those characters of its own goes as base64.
  const isText = isUtf8(bytes) && !bytes.includes(0) && !bytes.includes(MASK);
  if (isText && !executable) return bytes.toString();
  const content = isText ? { text: bytes.toString() } : { base64: bytes.toString("base64") };
  return executable ? { ...content, executable } : content;
}

/** Undefined for a binary file. */
export const textOf = (file: AppFile): string | undefined => (typeof file === "string" ? file : file.text);

export function bytesOf(file: AppFile): Buffer {
  if (typeof file === "string") return Buffer.from(file);
  return file.base64 === undefined ? Buffer.from(file.text ?? "") : Buffer.from(file.base64, "base64");
}

export const isExecutable = (file: AppFile): boolean => typeof file !== "string" && file.executable === true;

/** For a file that hiveforge reads itself, whichever editor saved it. */
export function linesOf(file: AppFile): string {
  return cleanText(textOf(file)?.replace(/^\ufeff/, "") ?? decodeText(bytesOf(file)));
}

/** The one spelling of a relative path. The compose file's own folder is `.`. */
export function keyOf(path: string): string {
  const plain = posix.normalize(path).replace(/\/$/, "");
  return /^\.\.?(\/|$)/.test(plain) ? plain : `./${plain}`;
}

export const isWithin = (key: string, folder: string): boolean => key === folder || key.startsWith(`${folder}/`);

/** The file at this path, or those in the folder there. */
export function filesAt(files: AppFiles | undefined, key: string): string[] {
  return Object.keys(files ?? {}).filter((each) => isWithin(each, key));
}

/** On a server, this folder beside the compose file holds what cannot lie where the user has it. */
export const RELOCATED = "./.relocated";

/** Why a path can be no travelling file's. */
export function faultOfKey(key: string): string | undefined {
  if (/^(\.|(\.\.\/)*\.\.)$/.test(key)) {
    return "is a folder that holds the compose file, and on the server the tenant's secrets. Put what is needed in a folder of its own, and name that.";
  }
  if (/[\p{Cc}\p{Cs}\\]/u.test(key))
    return 'has a backslash or a control character in its name. Use "/" between folders.';
  if (key.length > 1024 || key.split("/").some((part) => Buffer.byteLength(part) > 240))
    return "has too long a name. Shorten it.";
  return isWithin(key, RELOCATED) ? `is in ${RELOCATED}, which is hiveforge's on the server. Rename it.` : undefined;
}
