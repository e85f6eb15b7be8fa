import { describe, expect, it } from "vitest";
import { parseSpec } from "../../spec/parse";
import { describeChanges } from "../../tenants/rollout/changes";
import { begin, cancel, finishIfDone, looked, resume, revert, runEnded, skip } from "../../tenants/rollout/outcomes";
import { afterStart, waitBeforeStart } from "../../tenants/rollout/pace";
import { type Condition, type Course, type Member, currentWave, planWaves } from "../../tenants/rollout/waves";

const specOf = (more: object = {}) =>
  parseSpec({ name: "Acme", baseDomain: "example.test", ...more }, { env: {}, keyOptional: true });

/** A planned rollout over the tenants a, b, c and so on. */
function rollout(conditions: Condition[], watchSeconds = 0) {
  const course: Course = {
    state: "running",
    error: null,
    reverting: false,
    isProven: false,
    waveSize: 2,
    watchSeconds,
  };
  const members = conditions.map((condition, index): Member => {
    return { slug: "abcdef"[index]!, wave: null, outcome: "pending", message: null, changes: [], condition };
  });
  planWaves(course, members);
  const waves = () => members.map(({ wave }) => wave);
  /** Plays waves until it ends or stops, and answers with the order of the runs. */
  const play = (failing = "", down = "") => {
    let order = "";
    while (course.state === "running") {
      for (const member of currentWave(members)) {
        if (course.state !== "running") break;
        order += member.slug;
        begin(member);
        runEnded(course, member, failing.includes(member.slug) ? "Its run failed." : null);
        while (member.watch) looked(course, member, down.includes(member.slug) ? "it answers 502." : null);
      }
      order += " ";
      planWaves(course, members);
      finishIfDone(course, members);
    }
    return order.trim();
  };
  return { course, members, waves, play, outcomes: () => members.map(({ outcome }) => outcome) };
}
const healthy = (count: number) => Array<Condition>(count).fill("healthy");

describe("a rollout's waves", () => {
  it("are one canary and then waves of the size", () => {
    const { play, course } = rollout(healthy(6));
    expect([play(), course.state]).toEqual(["a bc de f", "done"]);
  });

  it("have a healthy tenant with a site as the canary, and the ailing last", () => {
    expect(rollout(["down", "failed", "new", "siteless", "healthy"]).play()).toBe("e cd ab");
  });

  it("get another canary when the first is skipped", () => {
    const { course, members, waves } = rollout(healthy(4));
    skip(members[0]!, "It is held.");
    planWaves(course, members);
    expect(waves()).toEqual([null, 0, 1, 1]);
  });

  it("stop at the first failure, of a run or of a site, also within a wave", () => {
    const [byRun, bySite] = [rollout(healthy(4)), rollout(healthy(4))];
    expect([byRun.play("b"), bySite.play("", "a")]).toEqual(["a b", "a"]);
    expect(byRun.outcomes()).toEqual(["ok", "failed", "pending", "pending"]);
    expect(bySite.course).toMatchObject({ state: "stopped", error: "The canary a failed. it answers 502." });
  });

  it("do not stop for what was wrong before, but do for a failed tenant's site going down", () => {
    const { play, course, outcomes } = rollout(["healthy", "failed", "down", "broken"]);
    play("bd", "c");
    expect([course.state, ...outcomes()]).toEqual(["done", "ok", "failed", "ok", "failed"]);
    const other = rollout(["healthy", "failed"]);
    other.play("", "b");
    expect(other.course.state).toBe("stopped");
  });

  it("go one at a time while no tenant has passed, and stop if our own network may be out", () => {
    expect(rollout(["failed", "failed", "failed", "failed"]).play("a")).toBe("a b cd");
    const blind = rollout(["down", "down", "down"]);
    expect([blind.play("abc"), blind.course.state]).toEqual(["a", "stopped"]);
  });

  it("resume with the tenant that failed, alone, and blame it again", () => {
    const { course, members, play } = rollout(healthy(5));
    play("b");
    resume(course, members);
    expect([play("b"), course.state]).toEqual(["b", "stopped"]);
    resume(course, members);
    expect([play(), course.state]).toEqual(["b cd e", "done"]);
  });

  it("revert the failed tenant first and then the latest, also after a cancellation", () => {
    const { course, members, play, outcomes } = rollout(healthy(5));
    play("c");
    cancel(course, members);
    revert(course, members);
    play();
    expect(members.map(({ wave }) => wave)).toEqual([2, 1, 1, null, null]);
    expect([course.state, ...outcomes()]).toEqual([
      "reverted",
      "reverted",
      "reverted",
      "reverted",
      "skipped",
      "skipped",
    ]);
  });
});

describe("a watch of a minute", () => {
  /** The outcome, and the second at which it came. */
  function watch(isDown: (second: number) => boolean, every = 2) {
    const { course, members } = rollout(healthy(1), 60);
    const member = members[0]!;
    runEnded(course, member, null, 0);
    let second = 0;
    while (member.watch) looked(course, member, isDown((second += every)) ? "down" : null, second * 1000);
    return [member.outcome, second];
  }

  it("forgives a lost answer, but does not end on one", () => {
    expect(watch((second) => second === 10 || second === 60)).toEqual(["ok", 62]);
  });

  it("fails an app that dies late, or that keeps crashing", () => {
    expect(watch((second) => second >= 58)).toEqual(["failed", 62]);
    expect(watch((second) => second % 10 === 0)).toEqual(["failed", 30]);
  });

  it("does not count the time for which nobody looked", () => {
    expect(watch(() => false, 3600)).toEqual(["ok", 7200]);
  });
});

describe("the pace", () => {
  function startsWithin(seconds: number, spec: ReturnType<typeof specOf>) {
    let [now, pacedUntil, starts] = [0, 0, 0];
    for (; (now += waitBeforeStart(pacedUntil, now)) <= seconds * 1000; starts++) {
      pacedUntil = afterStart(pacedUntil, spec, "repair", now);
    }
    return starts;
  }

  it("keeps a thousand repairs within the limits, and holds up no small fleet", () => {
    const [hetzner, linode] = ["hetzner", "linode"].map((cloud) => specOf({ servers: [{ role: "app", cloud }] }));
    expect(startsWithin(3600, hetzner!) * 11).toBeLessThan(3600 * 0.6);
    expect(startsWithin(300, linode!) * 11).toBeLessThan(1200 * 0.6);
    expect(startsWithin(0, hetzner!)).toBeGreaterThan(5);
  });
});

describe("the changes that are shown", () => {
  it("name each key, and no secret of either spec", () => {
    const app = { image: "app:1", port: 80, secretEnv: { KEY: "the-old-secret", PIN: "123" } };
    const next = { image: "app:2", port: 80, secretEnv: { PIN: "456" }, env: { NOTE: "was the-old-secret" } };
    expect(describeChanges(specOf({ app }), specOf({ app: next, tier: "pro" })).sort()).toEqual([
      "app.env.NOTE: added",
      'app.image: "app:1" -> "app:2"',
      "app.secretEnv.KEY: removed",
      "app.secretEnv.PIN: changed",
      'tier: "standard" -> "pro"',
    ]);
    const plain = (DB_PASSWORD: string) => specOf({ app: { env: { DB_PASSWORD } } });
    expect(describeChanges(plain("old-one"), plain("new-one"))).toEqual(["app.env.DB_PASSWORD: changed"]);
  });

  it("name a file of the app by its path, without its content", () => {
    const compose = { services: { web: { image: "nginx", ports: ["80:80"], volumes: ["./site:/srv:ro"] } } };
    const site = (text: string) => specOf({ app: { compose, files: { "./site/index.html": text } } });
    expect(describeChanges(site("one"), site("two"))).toEqual(['app.files["./site/index.html"]: changed']);
  });
});
