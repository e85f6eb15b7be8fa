import type { Question } from "dns-packet";
import { CLOUDFLARE_HOST, HUB } from "../network/addresses";
import { askNameServer } from "./follow";
import { canonical, MISS_SECONDS, referredTo, type Reply, type Zones } from "./zones";

/** Caches misses as a public resolver does, so a name that is asked for too early stays missing. Hits are not cached. */
export class Resolver {
  private readonly misses = new Map<string, { reply: Reply; until: number }>();

  constructor(
    private readonly zones: Zones,
    private readonly missSeconds = MISS_SECONDS,
  ) {}

  answer(question: Question): Reply | Promise<Reply> {
    const name = canonical(question.name);
    if (name === CLOUDFLARE_HOST) {
      const answers = question.type === "A" ? [{ name: question.name, type: question.type, ttl: 300, data: HUB }] : [];
      return { code: "NOERROR", answers, authorities: [] };
    }

    // A missing name is missing for every type; a missing type says nothing of the others.
    const nameAndType = `${name} ${question.type}`;
    for (const miss of [this.misses.get(name), this.misses.get(nameAndType)]) {
      if (miss && miss.until > Date.now()) return miss.reply;
    }

    const reply = this.zones.answer(question);
    if (reply.code === "REFUSED") return { ...reply, code: "NXDOMAIN" };
    if (referredTo(reply).length > 0) return this.follow(question, referredTo(reply));
    if (reply.answers.length === 0) {
      this.misses.set(reply.code === "NXDOMAIN" ? name : nameAndType, {
        reply,
        until: Date.now() + this.missSeconds * 1000,
      });
    }
    return reply;
  }

  private async follow(question: Question, hosts: readonly string[]): Promise<Reply> {
    for (const name of hosts) {
      // A name server's name may not be an alias.
      const [address] = this.zones.answer({ name, type: "A" }).answers;
      const reply = address?.type === "A" && (await askNameServer(question, address.data));
      if (reply) return reply;
    }
    return { code: "SERVFAIL", answers: [], authorities: [] };
  }

  flush(): void {
    this.misses.clear();
  }
}
