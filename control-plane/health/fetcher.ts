import { linkSignals } from "../../core/abort";
import { messageOf } from "../../core/errors";
import { type Child, start } from "../../core/process";
import { type Fetched, type Site, fetchSite } from "../../tenants/check/site";
import { TlsSessions } from "../../tenants/check/tls-sessions";
import type { Plane } from "../plane";
import { scriptPath } from "../scripts";

export interface Fetcher {
  /** It rejects only if the site could not be asked, which says nothing of the site. */
  fetch(site: Site): Promise<Fetched>;
  /** Ends the fetches in hand. */
  close(): void;
}

export type ToFetcher = { id: number; site: Site };
export type FromFetcher = { id: number; fetched: Fetched };

function inThisProcess(): Fetcher {
  const closing = new AbortController();
  const { signal } = linkSignals(closing.signal);
  const sessions = new TlsSessions();
  const fetch = async (site: Site): Promise<Fetched> => {
    const fetched = await fetchSite(site, { signal, sessions });
    signal.throwIfAborted();
    return fetched;
  };
  return { fetch, close: () => closing.abort() };
}

/** Fetches from where the jobs run. It starts its process when there is a site to fetch, and again if that ends. */
class FetcherProcess implements Fetcher {
  private child?: Child;
  private readonly waiting = new Map<number, (answer: Fetched | Error) => void>();
  private lastId = 0;
  private isClosed = false;

  constructor(
    private readonly command: readonly string[],
    private readonly env: Plane["env"],
  ) {}

  fetch(site: Site): Promise<Fetched> {
    return new Promise((resolve, reject) => {
      if (this.isClosed) throw new Error("The service is stopping.");
      const message: ToFetcher = { id: ++this.lastId, site };
      this.waiting.set(message.id, (answer) => (answer instanceof Error ? reject(answer) : resolve(answer)));
      (this.child ??= this.start()).process.send(message);
    });
  }

  close(): void {
    this.isClosed = true;
    this.child?.kill();
  }

  private start(): Child {
    const child = start(this.command, {
      env: this.env,
      stdio: ["ignore", "ignore", "inherit", "ipc"],
      dieWithParent: true,
    });
    child.process.on("message", ({ id, fetched }: FromFetcher) => {
      this.waiting.get(id)?.(fetched);
      this.waiting.delete(id);
    });
    const fail = (cause: string): void => {
      this.child = undefined;
      for (const answer of this.waiting.values())
        answer(new Error(`The process that fetches the sites ended: ${cause}`));
      this.waiting.clear();
    };
    child.ended.then(
      ({ code, signal }) => fail(signal ?? `exit code ${code}`),
      (error: unknown) => fail(messageOf(error)),
    );
    return child;
  }
}

/** The lab's sites can be reached only from inside it. */
export function newFetcher({ target: { command }, env }: Plane): Fetcher {
  if (!command) return inThisProcess();
  return new FetcherProcess(command([process.execPath, scriptPath("health/fetcher-child.js")]), env);
}
