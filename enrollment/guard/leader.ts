import { existsSync } from "node:fs";
import { RequestRefusedError } from "../gateway/message";
import { type NodeRecord, hashOf } from "../state";
import { statePath } from "../state/file";
import type { MemberList } from "../trust/list";
import { ListPublisher } from "../trust/publisher";
import { certificateFor } from "../trust/renewals";
import type { HeldRecord } from "./record";
import { type Roster, bearerIn, membersOf, rosterOf } from "./roster";
import type { RosterSource } from "./source";

export const NO_STATE = "no window has enrolled a node on this machine, so it must follow the guard of one that has";

/** On the member with the gateway's state, which is always up to date. */
export class Leader implements RosterSource {
  private readonly publisher: ListPublisher;

  constructor(
    private readonly record: HeldRecord,
    private readonly folder: string,
    /** The id of this machine's own node. */
    private readonly ownId: string,
    listSeconds?: number,
  ) {
    this.publisher = new ListPublisher(folder, listSeconds);
  }

  async refresh(): Promise<void> {
    if (this.list().authority === this.record.current().caCertificate) return;
    throw new Error("the CA was replaced on another machine. Run `hiveforge-admin publish` on this one");
  }

  roster(): Roster {
    return rosterOf(this.record.current(), this.members());
  }

  whyStale(): undefined {
    return undefined;
  }

  list(): MemberList {
    const members = this.members();
    return this.publisher.current(members, hashOf(JSON.stringify(rosterOf(this.record.current(), members))));
  }

  isRosterListed(): boolean {
    return true;
  }

  async certificate(authorization: string, report: string): Promise<string> {
    const members = this.members();
    const name = bearerIn(rosterOf(this.record.current(), members), authorization);
    const node = members.find((member) => member.name === name);
    if (!node) throw new RequestRefusedError("a secret that is unknown, expired or revoked");
    return certificateFor(this.folder, node, report);
  }

  private members(): NodeRecord[] {
    if (!existsSync(statePath(this.folder))) throw new Error(NO_STATE);
    return membersOf(this.record.current(), this.folder, this.ownId);
  }
}
