import { randomBytes } from "node:crypto";
import { CHALLENGE_BYTES, CHALLENGE_QUERY, type Grant, NOTICE_TAG, readAnswer, readNotice, type Trust } from "./notice";
import { type SerfAgent, SerfClient } from "./serf";

const ANSWER_WITHIN_MS = 3000;

/** Finds out whether a window is open. It remembers nothing, so there is nothing to replay. */
export class WindowDiscovery {
  private client?: SerfClient;
  private looking?: Promise<Grant | undefined>;
  private closed = false;

  constructor(
    private readonly serf: SerfAgent,
    private readonly trust: () => Trust,
  ) {}

  /** Concurrent callers share one query, so that a flood of requests causes no flood of gossip. */
  openWindow(): Promise<Grant | undefined> {
    return (this.looking ??= this.look().finally(() => (this.looking = undefined)));
  }

  close(): void {
    this.closed = true;
    this.client?.close();
  }

  private async look(): Promise<Grant | undefined> {
    const client = this.client?.open ? this.client : (this.client = await SerfClient.connect(this.serf));
    if (this.closed) client.close();
    const members = await client.liveMembersWith(NOTICE_TAG);
    const notices = members.flatMap(({ node, value }) => readNotice(node, value, Date.now()) ?? []);
    // The first good answer wins: a member with a false notice cannot hold up a true one.
    return Promise.any(
      notices.map(async (notice) => {
        const challenge = randomBytes(CHALLENGE_BYTES);
        const answer = await client.query(notice.node, CHALLENGE_QUERY, challenge, ANSWER_WITHIN_MS);
        return (answer && readAnswer(answer, { notice, challenge }, this.trust(), Date.now())) ?? Promise.reject();
      }),
    ).catch(() => undefined);
  }
}
