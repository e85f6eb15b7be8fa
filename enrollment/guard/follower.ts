/** On a member without the gateway's state: a copy of the roster, kept fresh from the guard of the member with it. */
import { RequestRefusedError } from "../gateway/message";
import { parseOrganisation } from "../organisation/chain";
import { hashOf } from "../state";
import { type MemberList, isCurrent, memberDigest, verifyList } from "../trust/list";
import type { GuardAddress } from "./address";
import { type GuardCall, callGuard } from "./client";
import { type Copy, readCopy, writeCopy } from "./copy";
import { type Identity, newestAuthority } from "./identity";
import type { HeldRecord } from "./record";
import { parseRoster, type Roster } from "./roster";
import type { RosterSource } from "./source";

export interface FollowerOptions {
  leader: GuardAddress;
  record: HeldRecord;
  identity: Identity;
  folder: string;
  signal: AbortSignal;
}

export class Follower implements RosterSource {
  private copy?: Copy;
  /** The pin of the leader's key, while the newest list has the leader as a member. */
  private pin?: string;

  constructor(private readonly options: FollowerOptions) {
    this.copy = readCopy(options.folder, this.authority());
  }

  async refresh(): Promise<void> {
    const before = this.copy;
    try {
      await this.fetch();
    } catch (error) {
      if (error instanceof RequestRefusedError && this.copy) this.copy = { ...this.copy, refused: true };
      throw error;
    } finally {
      if (this.copy && this.copy !== before) writeCopy(this.options.folder, this.copy);
    }
  }

  roster(): Roster {
    const { roster: text, revoked } = this.held();
    const roster = parseRoster(text, this.options.record.current().id);
    if (!roster) throw new Error(`no roster has come from ${this.options.leader.node} yet`);
    const gone = new Set(revoked);
    return { ...roster, nodes: roster.nodes.filter(({ id }) => !gone.has(id)) };
  }

  whyStale(): string | undefined {
    const { list, refused } = this.held();
    if (refused) return `${this.options.leader.node} refuses this guard, or is no longer a member`;
    if (list.authority !== this.authority()) return "its member list is from another CA";
    if (!this.isRosterListed()) return "its roster is not the one that the member list names";
    if (isCurrent(list)) return undefined;
    return `its member list, of ${new Date(list.issued).toISOString()}, is too old, or a clock is wrong`;
  }

  list(): MemberList {
    return this.held().list;
  }

  isRosterListed(): boolean {
    const { list, roster } = this.held();
    return list.roster === hashOf(roster);
  }

  certificate(authorization: string, report: string): Promise<string> {
    return this.post("/v1/certificate", report, authorization);
  }

  private authority(): string {
    return newestAuthority(this.options.identity.folder, this.options.record.current());
  }

  private held(): Copy {
    if (this.copy) return this.copy;
    throw new Error(`no roster has come from ${this.options.leader.node} yet`);
  }

  private async fetch(): Promise<void> {
    const { leader, record } = this.options;
    const answer = await this.call("/v1/members");
    const list = verifyList(answer, this.authority());
    if (!list) throw new Error("its member list is not signed under this organisation's CA");
    // A replaced CA's lists count for nothing, since a removed admin can have made them.
    const held = this.copy?.list.authority === list.authority ? this.copy : undefined;
    // Ignore a held list's date if it is in the future, or one jump of the signer's clock would stop this guard.
    if (held && list.issued < held.list.issued && held.list.issued <= Date.now()) {
      throw new Error("its member list is older than the one that this guard has");
    }
    const revoked = [...new Set([...(held?.revoked ?? []), ...list.revoked])];
    const [, id = "", pin = ""] = /^guard (\S+) (\S+)\n$/.exec(answer.slice(list.text.length)) ?? [];
    const isMember = !revoked.includes(id) && list.members.includes(memberDigest({ id, name: leader.node, pin }));
    this.pin = isMember && isCurrent(list) ? pin : undefined;

    const next: Copy = { list, roster: held?.roster ?? "", revoked, refused: !isMember || (held?.refused ?? false) };
    try {
      if (list.authority !== record.current().caCertificate) await this.fetchRecord();
      if (!this.pin)
        throw new Error(isMember ? "its member list is too old, or a clock is wrong" : "it is not a member");
      if (next.refused || list.roster !== hashOf(next.roster)) next.roster = await this.post("/v1/roster");
      next.refused = false;
    } finally {
      // Keep the list's revocations whatever else failed, but only if the admins' record names the list's CA.
      if (list.authority === record.current().caCertificate) this.copy = next;
    }
    const roster = parseRoster(next.roster, record.current().id);
    if (!roster) throw new Error("its roster is another organisation's, or from a newer hiveforge");
    if (roster.revision > record.current().revision) await this.fetchRecord();
  }

  private async fetchRecord(): Promise<void> {
    const { leader, record } = this.options;
    record.adopt(parseOrganisation(await this.post("/v1/organisation"), `${leader.node}'s record`));
  }

  private async post(path: string, body = "", onBehalfOf?: string): Promise<string> {
    const authorization = onBehalfOf ?? this.options.identity.authorization.reveal();
    if (!this.pin) throw new Error(`no current member list has ${this.options.leader.node} as a member`);
    return this.call(path, { pin: this.pin, authorization, body });
  }

  private call(path: string, post?: GuardCall["post"]): Promise<string> {
    const { leader, signal } = this.options;
    return callGuard({ guard: leader, authority: this.authority(), path, post, signal });
  }
}
