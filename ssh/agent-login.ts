/** Lets ssh2 log in with one key of the agent. This is the only file that knows ssh2's internals. */
import { BaseAgent, type Client, type ParsedKey, utils } from "ssh2";
import { PLACEHOLDER_KEY } from "../spec/placeholders";
import { blobOf, isSecurityKey } from "../spec/ssh-keys";
import { requireInAgent, signWithAgent } from "./agent";

interface Internals {
  _protocol: { _packetRW: { write: { finalize(packet: Buffer, ...rest: unknown[]): Buffer } } };
}

/** ssh2 cannot parse a security key, and needs only its type and its data. */
function parsed(publicKey: string): ParsedKey {
  if (!isSecurityKey(publicKey)) return utils.parseKey(publicKey) as ParsedKey;
  return Object.create(utils.parseKey(PLACEHOLDER_KEY.publicKey), {
    type: { value: publicKey.split(" ")[0] },
    getPublicSSH: { value: () => blobOf(publicKey) },
  }) as ParsedKey;
}

/**
 * ssh2 writes the length of all that it is given before a signature, but a security key's flags and counter must lie
 * outside that length (OpenSSH's PROTOCOL.u2f). So the agent's own bytes are copied over it in the next packet.
 */
function restoreLength(client: Client, signed: Buffer): void {
  const writer = (client as unknown as Internals)._protocol._packetRW.write;
  const finalize = writer.finalize.bind(writer);
  writer.finalize = (packet, ...rest) => {
    writer.finalize = finalize;
    signed.copy(packet, packet.lastIndexOf(signed.subarray(4)) - 4);
    return finalize(packet, ...rest);
  };
}

interface Events {
  /** Aborts when the connection has failed. */
  signal: AbortSignal;
  onWaiting(isWaiting: boolean): void;
  onTouchNeeded(): void;
  onError: (error: Error) => void;
}

/** Offers no other key, since sshd and fail2ban count each one that is refused. */
export class OneKeyAgent extends BaseAgent<ParsedKey> {
  constructor(
    private readonly publicKey: string,
    private readonly client: Client,
    private readonly events: Events,
  ) {
    super();
  }

  getIdentities(done: (error: undefined, keys: ParsedKey[]) => void): void {
    this.answer(requireInAgent(this.publicKey), () => done(undefined, [parsed(this.publicKey)]));
  }

  sign(_: ParsedKey, data: Buffer, options: object, done?: (error: undefined, signature: Buffer) => void): void {
    if (isSecurityKey(this.publicKey)) this.events.onTouchNeeded();
    this.answer(signWithAgent(this.publicKey, data, { ...options, signal: this.events.signal }), (signed) => {
      if (isSecurityKey(this.publicKey)) restoreLength(this.client, signed);
      done?.(undefined, signed.subarray(4));
    });
  }

  private answer<T>(asking: Promise<T>, use: (answer: T) => void): void {
    this.events.onWaiting(true);
    const go = (answer: T): void => {
      if (this.events.signal.aborted) return;
      this.events.onWaiting(false);
      use(answer);
    };
    asking.then(go).catch(this.events.onError);
  }
}
