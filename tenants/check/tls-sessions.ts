export interface Validity {
  /** In milliseconds since 1970. */
  from: number;
  until: number;
}

export interface TlsSession {
  session: Buffer;
  /** Of the certificate that was verified when the session began. */
  certificate: Validity;
}

const MS_PER_SITE = 1_000;
const MAX_AGE_MS = 3_600_000;

/**
 * The sessions of sites that are fetched again and again. A full handshake takes seven times the work of a resumed one,
 * so a session lasts up to a second for each site. That makes one or two full handshakes a second, whatever their number.
 */
export class TlsSessions {
  /** Oldest first. */
  private readonly known = new Map<string, TlsSession & { at: number; msPerSite: number }>();

  get(key: string, now = Date.now()): TlsSession | undefined {
    const found = this.known.get(key);
    if (!found || found.certificate.until <= now) return undefined;
    return now - found.at < Math.min(found.msPerSite * this.known.size, MAX_AGE_MS) ? found : undefined;
  }

  set(key: string, session: TlsSession, now = Date.now()): void {
    this.known.delete(key);
    // At random, so that the sessions which began in one minute do not all end in one.
    this.known.set(key, { ...session, at: now, msPerSite: (MS_PER_SITE * (1 + Math.random())) / 2 });
    for (const [old, { at }] of this.known) {
      if (now - at < MAX_AGE_MS) break;
      this.known.delete(old);
    }
  }
}
