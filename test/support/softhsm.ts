import { existsSync, mkdtempSync, readdirSync, renameSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, it } from "vitest";
import { Secret } from "../../core/secret";
import { tokenAddress } from "../../enrollment/token/address";
import { findToken, unlockToken } from "../../enrollment/token/pkcs11";
import { SOFTHSM_MODULE, SOFTHSM_PACKAGES, type TokenOptions, makeSoftToken, softReader } from "../../lab/softhsm";
import { installPackages } from "../../lab/system/packages";

export { SOFTHSM_MODULE };
export const PIN = "739154";

const folders: string[] = [];

export const installSoftHsm = () => installPackages(SOFTHSM_PACKAGES, process.env, console.log);

/** A suite with SoftHSM and OpenSC. Where they cannot be had it is skipped with the reason, but under CI it fails. */
export function describeWithTokens(name: string, define: () => void): void {
  const possible = existsSync("/etc/debian_version") && (process.getuid?.() === 0 || existsSync(SOFTHSM_MODULE));
  const obstacle = "they need Debian, and root to install softhsm2 and opensc";
  describe(name, () => {
    if (!possible) {
      return it("needs SoftHSM", ({ skip }) => {
        if (process.env.CI) throw new Error(`CI may not skip these tests, and ${obstacle}.`);
        skip(obstacle);
      });
    }
    beforeAll(installSoftHsm);
    afterAll(removeReaders);
    define();
  });
}

export function removeReaders(): void {
  for (const folder of folders.splice(0)) rmSync(folder, { recursive: true, force: true });
}

/** One machine's USB ports. A process that is given `env` sees the tokens that are plugged in here, and no others. */
export class Reader {
  readonly folder = mkdtempSync(join(tmpdir(), "hf-reader-"));
  readonly ports = join(this.folder, "ports");
  readonly env = softReader(this.ports);

  constructor() {
    folders.push(this.folder);
  }

  /** The product's own handle on the one token that is plugged in. */
  async unlock(pin = PIN, settings: Record<string, string | undefined> = {}) {
    const env = { ...process.env, ...this.env, ...settings };
    const address = tokenAddress(env);
    return unlockToken(env, address, await findToken(env, address), new Secret(pin));
  }
}

/** A token with the PIN `PIN`. It starts out unplugged. */
export class SoftToken {
  /** PEM, of its first key. */
  readonly certificate: string;
  readonly #pocket: string;
  #place: string;

  constructor(
    readonly label: string,
    options: TokenOptions = {},
  ) {
    const { folder, ports, env } = new Reader();
    const certificates = makeSoftToken(folder, env, { label, pin: PIN, ...options });
    this.certificate = certificates[0]!;
    this.#place = this.#pocket = join(ports, readdirSync(ports)[0]!);
  }

  plug(reader: Reader): this {
    return this.#move(join(reader.ports, this.#pocket.split("/").at(-1)!));
  }

  pull(): this {
    return this.#move(this.#pocket);
  }

  #move(place: string): this {
    renameSync(this.#place, place);
    this.#place = place;
    return this;
  }
}
