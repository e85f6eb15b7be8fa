import { type Cipher, createCipheriv, randomBytes } from "node:crypto";
import { closeSync, openSync, readSync, statfsSync, unlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { hasCode } from "../../core/errors";
import { type Environment, homeOf, privateFolder } from "../../core/home";
import { ProtocolError } from "./frames";

const MIB = 2 ** 20;
const PAGE = 4096;
const AES_BLOCK = 16;
/** tmpfs and ramfs. */
const IN_MEMORY = [0x01021994, 0x858458f6];
/** How much is written between two looks at the disk, which other backups may be filling too. */
const CHECK_EVERY = 32 * MIB;

/**
 * The part of a server's copy that it has no room for. The file has no name and its key is only in memory, so nothing
 * can be read from the disk however this process ends. It only grows, so no part of the key stream is used twice.
 *
 * Its calls are synchronous, as a backup may make two for each of a million small files.
 */
export class Spool {
  private readonly folder: string;
  private readonly key = randomBytes(32);
  private readonly cipher = this.cipherAt(0);
  private readonly encrypted = Buffer.allocUnsafe(MIB);
  /** Of each page. The server's digest covers only the way here, and not what the disk gives back. */
  private readonly checksums: number[] = [];
  private file?: number;
  private size = 0;
  private checkedUpTo = 0;

  constructor(
    env: Environment,
    private readonly server: string,
  ) {
    this.folder = join(homeOf(env), "spool");
  }

  /** A twentieth of the disk stays free, within limits. */
  requireRoom(bytes: number): void {
    const { type, blocks, bavail, bsize } = statfsSync(privateFolder(this.folder));
    if (IN_MEMORY.includes(type)) throw this.noRoom(`${this.folder} is in memory, not on a disk`);
    const needed = bytes + Math.min(Math.max((blocks * bsize) / 20, 128 * MIB), 1024 * MIB);
    if (bavail * bsize >= needed) return;
    const free = Math.floor((bavail * bsize) / MIB);
    throw this.noRoom(`${this.folder} needs ${Math.ceil(needed / MIB)} MiB free, and has ${free} MiB`);
  }

  append(bytes: Buffer): void {
    if (this.size >= this.checkedUpTo) {
      this.requireRoom(bytes.length);
      this.checkedUpTo = this.size + CHECK_EVERY;
    }
    const encrypted = this.cipher.update(bytes);
    try {
      writeFileSync((this.file ??= this.open()), encrypted);
    } catch (error) {
      throw hasCode(error, "ENOSPC", "EDQUOT") ? this.noRoom(`${this.folder} is full`) : error;
    }
    for (let rest = encrypted; rest.length > 0;) {
      const [page, piece] = [Math.floor(this.size / PAGE), rest.subarray(0, PAGE - (this.size % PAGE))];
      this.checksums[page] = crc32(piece, this.checksums[page] ?? 0);
      this.size += piece.length;
      rest = rest.subarray(piece.length);
    }
  }

  /** In pieces, since the server chooses the range. */
  *read(offset: number, length: number): Generator<Buffer> {
    const end = offset + length;
    if (this.file === undefined || end > this.size) throw new ProtocolError("a range of data that it never sent");
    const cipher = this.cipherAt(offset);
    for (let start = offset - (offset % PAGE); start < end; start += MIB) {
      yield cipher.update(this.readPages(this.file, start, end).subarray(Math.max(offset - start, 0), end - start));
    }
  }

  close(): void {
    if (this.file !== undefined) closeSync(this.file);
    this.file = undefined;
  }

  /** Reads the whole pages from `start` up to the one that holds `end`, or as many as the buffer takes. */
  private readPages(file: number, start: number, end: number): Buffer {
    const pages = this.encrypted.subarray(0, Math.min(Math.ceil(end / PAGE) * PAGE, this.size) - start);
    let isWhole = readSync(file, pages, 0, pages.length, start) === pages.length;
    for (let at = 0; isWhole && at < pages.length; at += PAGE) {
      isWhole = crc32(pages.subarray(at, at + PAGE)) === this.checksums[(start + at) / PAGE];
    }
    if (!isWhole) throw new Error(`The disk of ${this.folder} has lost data that was just written to it.`);
    return pages;
  }

  private open(): number {
    const path = join(this.folder, randomBytes(8).toString("hex"));
    const file = openSync(path, "wx+", 0o600);
    unlinkSync(path);
    return file;
  }

  /** In counter mode it also decrypts. */
  private cipherAt(offset: number): Cipher {
    const counter = Buffer.alloc(AES_BLOCK);
    counter.writeBigUInt64BE(BigInt(Math.floor(offset / AES_BLOCK)), 8);
    const cipher = createCipheriv("aes-256-ctr", this.key, counter);
    cipher.update(Buffer.alloc(offset % AES_BLOCK));
    return cipher;
  }

  private noRoom(cause: string): Error {
    return new Error(
      `${this.server} has no room for a copy of its data, and neither has this machine: ${cause}. ` +
        "Free some space on either, or make that folder a link to one on a larger disk.",
    );
  }
}
