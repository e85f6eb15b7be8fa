import type { Question } from "dns-packet";
import { CLOUDFLARE_HOST, HUB } from "../network/addresses";
import { canonical, MISS_SECONDS, type Reply, type Zones } from "./zones";

/** Caches misses as a public resolver does, so a name that is asked for too early stays missing. Hits are not cached. */
export class Resolver {
  private readonly misses = new Map<string, { reply: Reply; until: number }>();

  constructor(private readonly zones: Zones) {}

  answer(question: Question): Reply {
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
    if (reply.answers.length === 0) {
      this.misses.set(reply.code === "NXDOMAIN" ? name : nameAndType, {
        reply,
        until: Date.now() + MISS_SECONDS * 1000,
      });
    }
    return reply;
  }

  flush(): void {
    this.misses.clear();
  }
}
