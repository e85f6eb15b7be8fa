import { setTimeout as sleep } from "node:timers/promises";
import { canonicalJson } from "../../audit/canonical";
import type { AuditLog } from "../../audit/log";
import { InputError, messageOf } from "../../core/errors";
import type { Environment } from "../../core/home";
import { pause } from "../../core/retry";
import type { Catalogue, CatalogueEntry } from "../boot/catalogue";
import type { CloudToken } from "../gateway/contract";
import type { Gateway } from "../gateway/launch";
import { adminWith, continues } from "../organisation/chain";
import { currentOrganisation } from "../organisation/file";
import type { Authorised } from "../organisation/keys";
import type { Organisation } from "../organisation/record";
import { syncOrganisation } from "../organisation/sync";
import type { NamedAdmin } from "../state/admins";
import { challenge } from "../token/pkcs11";
import { TokenBusyError, TokenError } from "../token/types";
import { Interruption } from "./interruptions";
import { NoWindowError } from "./socket";
import type { Closing, TokenRequest, WindowControls, WindowHooks, WindowStatus } from "./types";

const EVERY_MS = { clock: 250, token: 1_000, record: 1_000, stores: 30_000 };

/** A window that depends on its token admits nobody once it has not seen the token for this long. */
const TOKEN_UNSEEN_MS = 5_000;

/** A store that hangs delays a node for no longer than this. */
const STORES_WAIT_MS = 3_000;

interface Parts {
  env: Environment;
  authorised: Authorised;
  gateway: Gateway;
  catalogue: Catalogue;
  log: AuditLog;
  hooks: Required<WindowHooks>;
}

export function adminsOf({ admins }: Organisation): NamedAdmin[] {
  return admins.map(({ name, certificate }) => ({ name, certificate }));
}

export function signersOf({ policy, admins }: Organisation): string[] {
  return policy.signing === "build" ? policy.buildCertificates : admins.map(({ certificate }) => certificate);
}

/** Watches over an open window: returns its controls, and decides when it closes. */
export class WindowMonitor {
  readonly #ending = new AbortController();
  #organisation: Organisation;
  #tokenPresent = true;
  #tokenSeenAt = Date.now();
  #adminsUpdated: Promise<unknown> = Promise.resolve();
  #storesRead: Promise<unknown> = Promise.resolve();
  #nextStoresRead?: Promise<unknown>;
  /** While sbsign has the card, another program that selects it could end its login. */
  #signing = 0;

  readonly controls: WindowControls = {
    status: async () => ({ ...this.facts, tokenPresent: this.#tokenPresent, images: this.parts.catalogue.list() }),
    mint: (request) => this.#mint(request),
    sign: (digest) => this.#sign(digest),
    revoke: (node) => this.parts.gateway.revoke(node),
    close: async () => this.#end({ reason: "command" }),
  };

  constructor(
    private readonly parts: Parts,
    private readonly facts: Omit<WindowStatus, "tokenPresent" | "images">,
  ) {
    this.#organisation = parts.authorised.organisation;
  }

  /** Resolves when the window has to close. */
  watch(): Promise<Closing> {
    const { gateway, hooks } = this.parts;
    const { signal } = this.#ending;
    const ended = new Promise<Closing>((resolve) => signal.addEventListener("abort", () => resolve(signal.reason)));
    const interrupted = (): void => {
      const cause: unknown = hooks.signal.reason;
      this.#end(cause instanceof Interruption ? { reason: "signal" } : { reason: "failure", detail: messageOf(cause) });
    };
    if (hooks.signal.aborted) interrupted();
    hooks.signal.addEventListener("abort", interrupted);
    void gateway.ended.then((said) => {
      // At the deadline the gateway may be the first to end.
      this.#checkClock();
      this.#end({ reason: "failure", detail: `The gateway stopped. ${said}`.trim() });
    });

    // The deadline is polled, because a timer stands still while a laptop sleeps.
    void this.#every(EVERY_MS.clock, async () => this.#checkClock());
    void this.#every(EVERY_MS.token, async () => this.#signing > 0 || this.#checkToken());
    void this.#every(EVERY_MS.record, () => this.#checkRecord());
    void this.#every(EVERY_MS.stores, () => this.#readStores());
    return ended;
  }

  /** The gateway asks before each answer. */
  async admits(enrolling: boolean): Promise<boolean> {
    if (enrolling) await this.#readStores();
    if (!(await this.#stillOpen())) return false;
    return this.facts.serve === "timed" || Math.abs(Date.now() - this.#tokenSeenAt) < TOKEN_UNSEEN_MS;
  }

  /** It reads the record anew, since this process may just have been resumed. */
  async #stillOpen(): Promise<boolean> {
    this.#checkClock();
    await Promise.all([this.#checkRecord(), this.#adminsUpdated]).catch((error: unknown) => this.#fail(error));
    return !this.#ending.signal.aborted;
  }

  /** An admin may just have been removed on another machine. Callers that come during one reading share the next. */
  async #readStores(): Promise<void> {
    this.#nextStoresRead ??= this.#storesRead.then(() => {
      this.#nextStoresRead = undefined;
      return (this.#storesRead = syncOrganisation(this.parts.env).catch((error: unknown) => this.#fail(error)));
    });
    await Promise.race([this.#nextStoresRead, sleep(STORES_WAIT_MS, undefined, { ref: false })]);
  }

  #fail(error: unknown): void {
    this.#end({ reason: "failure", detail: messageOf(error) });
  }

  /** Closes the window. Only the first call counts. */
  #end(closing: Closing): void {
    this.#ending.abort(closing);
  }

  /** A check that cannot be made closes the window. */
  async #every(milliseconds: number, check: () => Promise<unknown>): Promise<void> {
    while (await pause(milliseconds, this.#ending.signal)) {
      await check().catch((error: unknown) => this.#fail(error));
    }
  }

  #checkClock(): void {
    if (Date.now() >= Date.parse(this.facts.closesAt)) this.#end({ reason: "expiry" });
  }

  async #checkToken(): Promise<void> {
    const { authorised, hooks, log } = this.parts;
    if (!this.#tokenPresent) return;
    const present = await authorised.token.present().catch((error: unknown) => {
      if (error instanceof TokenBusyError) return error;
      throw error;
    });
    if (present === true) this.#tokenSeenAt = Date.now();
    // Another check may have found it gone in the meantime, or the window may have closed.
    if (present === true || !this.#tokenPresent || this.#ending.signal.aborted) return;
    // Whoever plugs it in again has not shown that they know its PIN.
    this.#tokenPresent = false;
    authorised.token.forget();
    const closing: Closing = present
      ? { reason: "token-unresponsive", detail: present.message }
      : { reason: "token-removed" };
    if (this.facts.serve === "token") return this.#end(closing);
    const cause = closing.detail ?? "The token was pulled.";
    hooks.warn(`${cause} The cloud tokens made so far are served until ${this.facts.closesAt}.`);
    await log.append({ kind: closing.reason, window: this.facts.id });
  }

  async #checkRecord(): Promise<void> {
    const { authorised, gateway, catalogue } = this.parts;
    const [before, now] = [this.#organisation, currentOrganisation(this.parts.env)];
    if (now.revision === before.revision || !continues(now, before)) return;
    this.#organisation = now;
    // Also for a window that now closes, so that a removed admin's pending nodes are cancelled.
    this.#adminsUpdated = gateway.setAdmins(adminsOf(now));
    if (!adminWith(now, authorised.token.certificate)) this.#end({ reason: "admin-removed" });
    if (now.caCertificate !== before.caCertificate) this.#end({ reason: "ca-replaced" });
    if (canonicalJson(now.policy) !== canonicalJson(before.policy)) this.#end({ reason: "policy-changed" });
    await this.#adminsUpdated;
    if (!this.#ending.signal.aborted) await catalogue.review(signersOf(now));
  }

  /** Before anything is done in the admin's name. */
  async #requireAdmin(): Promise<void> {
    this.#checkClock();
    await Promise.all([this.#checkRecord(), this.#checkToken()]);
    if (this.#ending.signal.aborted) throw new NoWindowError();
    if (!this.#tokenPresent) {
      throw new TokenError(
        "The admin's token was pulled or stopped answering, so this window mints and signs no more. Close it and open another.",
      );
    }
    await challenge(this.parts.authorised.token);
    this.#tokenSeenAt = Date.now();
    await this.#readStores();
    // A touch can take long enough for the window to end meanwhile.
    if (!(await this.#stillOpen())) throw new NoWindowError();
  }

  async #mint({ seconds, ...request }: TokenRequest): Promise<CloudToken> {
    const longest = this.#organisation.policy.cloudTokenSeconds;
    if (seconds !== undefined && seconds > longest) {
      throw InputError.at("--for", `the policy allows a cloud token of ${longest} s at most.`);
    }
    await this.#requireAdmin();
    return this.parts.gateway.mint({ ...request, seconds: seconds ?? longest, admin: this.facts.admin });
  }

  async #sign(digest: string): Promise<CatalogueEntry> {
    const { authorised, catalogue, log } = this.parts;
    await this.#requireAdmin();
    this.#signing++;
    const image = await catalogue.approve(digest, authorised.token).finally(() => this.#signing--);
    const { id: window, admin } = this.facts;
    await log.append({ kind: "image-approved", window, admin, image: image.name, digest: image.digest });
    return image;
  }
}
