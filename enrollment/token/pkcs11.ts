import { randomBytes } from "node:crypto";
import { InputError } from "../../core/errors";
import type { Environment } from "../../core/home";
import { serialQueue } from "../../core/lock";
import type { Secret } from "../../core/secret";
import { bitsOf, isSignedBy, whyUnfit } from "./certificates";
import { worksWithoutPin } from "./pin-policy";
import { certificateOn, listSlots, slotOf, whileBusy } from "./slots";
import { type Slot, runTool } from "./tool";
import { promptingForTouch } from "./touch";
import { type TokenAddress, TokenBusyError, TokenError, type TokenIdentity } from "./types";

/** How pkcs11-tool fails while the PIN is still unsent. */
const BEFORE_LOGIN = /No slots?\b|C_(Initialize|GetSlotList|GetSlotInfo|GetTokenInfo|OpenSession)\b/;
/** Shorter than the usual wait for a busy token: a person is waiting, and the unreadable card may not be a token at all. */
const FIND_MS = 10_000;
const TRY_SPENT = ["user PIN count low", "final user PIN try"];

export interface FindOptions {
  /** For the one change that such a token must still be able to make: adding the admin who replaces it. */
  allowKeyWithoutPin?: boolean;
}

export interface FoundToken extends TokenIdentity {
  /** One more wrong PIN locks it. */
  lastTry: boolean;
}

/** The one token that is plugged in, or the one with the address's serial number. It needs no PIN. */
export function findToken(env: Environment, address: TokenAddress, options: FindOptions = {}): Promise<FoundToken> {
  return whileBusy(() => findOnce(env, address, options), { ms: FIND_MS });
}

async function findOnce(env: Environment, address: TokenAddress, options: FindOptions): Promise<FoundToken> {
  const { slots: all, trouble } = await listSlots(env, address.module);
  const [slot, other] = all.filter(({ serial }) => address.serial === undefined || serial === address.serial);
  if (!slot) {
    if (trouble) throw new TokenBusyError(trouble);
    const which = address.serial === undefined ? "No token" : `No token with the serial number ${address.serial}`;
    throw new TokenError(`${which} is plugged in, as far as ${address.module} can see. Plug in an admin's token.`);
  }
  if (other) {
    const serials = all.map(({ serial, label }) => `${serial} (${label})`).join(", ");
    throw InputError.at("--serial", `several tokens are plugged in. Name one of ${serials}.`);
  }
  if (slot.flags.includes("user PIN locked")) throw locked(slot);

  const read = async (id: string): Promise<string> => {
    const certificate = await certificateOn(env, address.module, slot, id);
    const flaw = certificate ? whyUnfit(certificate) : "it has no certificate";
    const unfit = `Key ${id} of the token "${slot.label}" will not do`;
    if (!certificate || flaw) throw new TokenError(`${unfit}: ${flaw}. Check the key's id.`);
    if (!options.allowKeyWithoutPin && (await worksWithoutPin(env, address.module, slot, { id, certificate }))) {
      throw new TokenError(
        `${unfit}: it works without the PIN, for whoever finds the token. Make a key that needs the PIN, in a slot ` +
          "other than 9e. If this one is an admin's, keep it until it has run `hiveforge-admin add-admin` for the new one.",
      );
    }
    return certificate;
  };
  const certificate = await read(address.keyId);
  const encryptionCertificate =
    address.encryptionKeyId === address.keyId ? certificate : await read(address.encryptionKeyId);
  const lastTry = slot.flags.includes("final user PIN try");
  return { serial: slot.serial, label: slot.label, certificate, encryptionCertificate, lastTry };
}

/** Returns the token its PIN, once, and has it prove that it holds its certificate's key. */
export async function unlockToken(
  env: Environment,
  address: TokenAddress,
  found: TokenIdentity,
  pin: Secret,
  askTouch?: () => void,
): Promise<Token> {
  const token = new Token(env, address, found, pin, askTouch);
  await challenge(token);
  return token;
}

/** Anybody can copy a certificate onto a token. Only its key can sign a challenge that was never used before. */
export async function challenge(token: Token): Promise<void> {
  await token.sign(Buffer.concat([Buffer.from("hiveforge challenge 1\n"), randomBytes(32)]));
}

export type { Token };

/** A token whose PIN has been given. */
class Token {
  readonly #env: Environment;
  readonly #forgotten = new AbortController();
  #pin: Secret | undefined;
  #pinAccepted = false;
  /** A card does one thing at a time, and a queue lets a refused PIN stop whatever waits behind it. */
  readonly #inTurn = serialQueue();

  constructor(
    env: Environment,
    private readonly address: TokenAddress,
    private readonly found: TokenIdentity,
    pin: Secret,
    private readonly askTouch?: () => void,
  ) {
    this.#env = env;
    this.#pin = pin;
  }

  get certificate(): string {
    return this.found.certificate;
  }

  /** Whether it is plugged in. It needs no PIN and no touch. @throws TokenBusyError if it stays busy. */
  present(): Promise<boolean> {
    return this.#inTurn(
      async () => (await whileBusy(() => this.#slot(), { signal: this.#forgotten.signal })) !== undefined,
    );
  }

  /** RSASSA-PKCS1-v1_5 with SHA-256. Start `data` with a label that no other use shares. */
  async sign(data: Uint8Array): Promise<Buffer> {
    const signature = await this.#use(["--sign", "--mechanism", "SHA256-RSA-PKCS", "--id", this.address.keyId], data);
    if (isSignedBy(this.certificate, data, signature)) return signature;
    throw new TokenError(`The token "${this.found.label}" does not hold the key of the certificate that it shows.`);
  }

  /** Undoes `wrapFor`. */
  unwrap(wrapped: Uint8Array): Promise<Buffer> {
    const oaep = ["--mechanism", "RSA-PKCS-OAEP", "--hash-algorithm", "SHA-1", "--mgf", "MGF1-SHA1"];
    return this.#use(["--decrypt", ...oaep, "--id", this.address.encryptionKeyId], wrapped);
  }

  /** For a program that drives the token itself, such as sbsign. The PIN must not reach a command line. */
  reference(): { module: string; uri: string; pin: Secret } {
    const id = this.address.keyId.replace(/../g, "%$&");
    const uri = `pkcs11:serial=${encodeURIComponent(this.found.serial)};id=${id};type=private`;
    return { module: this.address.module, uri, pin: this.#pinOrThrow() };
  }

  /** Drops the PIN, so that the token signs and unwraps no more. */
  forget(): void {
    this.#pin = undefined;
    this.#forgotten.abort();
  }

  #pinOrThrow(): Secret {
    if (this.#pin) return this.#pin;
    throw new TokenError(`The token "${this.found.label}" needs its PIN again. Close the window and open another.`);
  }

  #slot(): Promise<Slot | undefined> {
    return slotOf(this.#env, this.address.module, this.found.serial);
  }

  #use(args: readonly string[], input: Uint8Array): Promise<Buffer> {
    return this.#inTurn(() =>
      promptingForTouch(
        whileBusy(() => this.#tryOnce(args, input), { signal: this.#forgotten.signal }),
        this.askTouch,
      ),
    );
  }

  /** @throws TokenBusyError only where trying again can cost none of the PIN's tries. */
  async #tryOnce(args: readonly string[], input: Uint8Array): Promise<Buffer> {
    const { module, keyId } = this.address;
    const slot = await this.#slot();
    // Some tokens share a serial number, and another's few tries must not be spent on this one's PIN.
    if (!slot || (await certificateOn(this.#env, module, slot, keyId)) !== this.certificate) {
      throw new TokenError(`The token "${this.found.label}" is not plugged in.`);
    }
    const options = { input, pin: this.#pinOrThrow() };
    const { ok, output, errorText } = await runTool(this.#env, module, ["--slot", slot.id, ...args], options);
    this.#pinAccepted ||= ok;
    if (ok) return output;
    if (BEFORE_LOGIN.test(errorText)) throw new TokenBusyError(errorText);
    if (!/CKR_PIN_|C_Login/.test(errorText)) {
      throw new TokenError(`The token "${this.found.label}" failed: ${errorText}. ${adviceFor(this.found)}`);
    }
    if (this.#pinAccepted && !errorText.includes("CKR_PIN_") && !slot.flags.some((flag) => TRY_SPENT.includes(flag))) {
      throw new TokenBusyError(errorText);
    }
    this.forget();
    if (errorText.includes("CKR_PIN_LOCKED")) throw locked(slot);
    const what = /CKR_PIN_(INCORRECT|INVALID|LEN_RANGE)/.test(errorText)
      ? "The PIN is wrong"
      : `The login failed (${errorText})`;
    throw new TokenError(`${what}. It was tried once: a few wrong PINs in a row lock the token "${this.found.label}".`);
  }
}

function adviceFor({ certificate, encryptionCertificate }: TokenIdentity): string {
  const touch = "If it blinked, try again and touch it.";
  if (![certificate, encryptionCertificate].some((each) => bitsOf(each) > 3072)) return touch;
  return `${touch} On a PIV token, RSA-4096 needs OpenSC 0.27 or newer: upgrade it, or make an RSA-2048 key.`;
}

function locked({ label }: Slot): TokenError {
  return new TokenError(
    `The token "${label}" is locked after too many wrong PINs. Unblock it with its PUK. A CAC has none, and must go to its issuer.`,
  );
}
