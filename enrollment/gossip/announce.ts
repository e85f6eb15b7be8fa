import { messageOf } from "../../core/errors";
import { pause } from "../../core/retry";
import { CHALLENGE_BYTES, CHALLENGE_QUERY, NOTICE_TAG, type Signer, WindowKey } from "./notice";
import { type SerfAgent, SerfClient } from "./serf";

export interface AnnounceOptions {
  serf: SerfAgent;
  organisation: string;
  /** The URL to which the guards send new machines. */
  gateway: string;
  /** The latest end of the window. */
  until: Date;
  /** Signs once, at the start. */
  admin: Signer;
  /** How long a notice holds. It is renewed three times in that span. @default 15000 */
  lifetimeMs?: number;
  /** Called when renewing the notice starts to fail, and not again until a renewal has succeeded. */
  onTrouble?: (message: string) => void;
}

export interface Announcement {
  /** The Serf member that it names. */
  node: string;
  /** Never fails: a notice that cannot be removed lapses, and nothing answers for it. */
  retract(): Promise<void>;
}

/** Tells every member's guard that a window is open, until it is retracted or this process ends. */
export async function announce(options: AnnounceOptions): Promise<Announcement> {
  const { serf, organisation, gateway, admin, lifetimeMs = 15_000, onTrouble } = options;
  const until = options.until.getTime();
  const retracted = new AbortController();
  let client = await SerfClient.connect(serf);
  let node: string;
  let key: WindowKey;

  const listen = (): Promise<void> =>
    client.answerQueries(CHALLENGE_QUERY, (challenge) =>
      challenge.length === CHALLENGE_BYTES && !retracted.signal.aborted ? key.answer(challenge) : undefined,
    );
  const renew = (): Promise<void> => client.setTag(NOTICE_TAG, key.notice(Math.min(until, Date.now() + lifetimeMs)));

  try {
    node = await client.nodeName();
    key = await WindowKey.granted({ organisation, node, gateway, until }, admin);
    await listen();
    await renew();
  } catch (error) {
    client.close();
    throw new Error(`The window could not be announced through Serf at ${serf.address}: ${messageOf(error)}`);
  }

  const renewing = (async (): Promise<void> => {
    let troubled = false;
    while (await pause(lifetimeMs / 3, retracted.signal)) {
      try {
        if (!client.open) {
          client = await SerfClient.connect(serf);
          await listen();
        }
        await renew();
        troubled = false;
      } catch (error) {
        if (!troubled) onTrouble?.(`The announcement is not being renewed, so guards will refuse: ${messageOf(error)}`);
        troubled = true;
      }
    }
  })();

  return {
    node,
    async retract() {
      retracted.abort();
      await renewing;
      await client.setTag(NOTICE_TAG, undefined).catch(() => undefined);
      client.close();
    },
  };
}

/** Removes the lapsed notice of a window that crashed. */
export async function clearAnnouncement(serf: SerfAgent): Promise<void> {
  const client = await SerfClient.connect(serf);
  await client.setTag(NOTICE_TAG, undefined).finally(() => client.close());
}
