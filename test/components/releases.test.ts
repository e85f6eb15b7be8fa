import { expect, it } from "vitest";
import { type StoredRelease, releasesIn, withRelease } from "../../components/dynamic/releases";
import type { AppSpec } from "../../spec/types";
import { pinnedApp, planRollback } from "../../tenants/releases";

const made = (image: string) => ({ at: "2030-01-01T00:00:00.000Z", actor: "ops", images: { app: image } });
const specOf = (app: object) => JSON.stringify({ app });
const digest = (letter: string) => `web:1@sha256:${letter.repeat(64)}`;

it("counts an edit of the app or a new image as a release, and nothing else", () => {
  const app = { image: "web:1", healthPath: "/" };
  const first = withRelease([], specOf(app), made(digest("a")));
  const numbers = (edited: object, image: string) =>
    withRelease(first, specOf(edited), made(image)).map(({ number }) => number);
  expect(numbers({ ...app, healthPath: "/up", registries: [] }, digest("a"))).toEqual([1]);
  expect(numbers({ ...app, env: { A: "1" } }, digest("a"))).toEqual([2, 1]);
  expect(numbers(app, digest("b"))).toEqual([2, 1]);
});

it("takes the healthy app of a stack that has stored no releases for the first", () => {
  const old = releasesIn({ spec: specOf({ image: "web:1" }) });
  expect(withRelease(old, specOf({ image: "web:1" }), made(digest("a")))).toEqual([
    { number: 1, images: { app: digest("a") }, app: { image: "web:1" } },
  ]);
});

it("lists ten releases, and keeps the app and its secrets of three", () => {
  let releases: StoredRelease[] = [];
  for (let n = 1; n <= 12; n++) releases = withRelease(releases, specOf({ image: `web:${n}` }), made(`web:${n}`));
  expect(releases.map(({ number }) => number)).toEqual([12, 11, 10, 9, 8, 7, 6, 5, 4, 3]);
  expect(releases.flatMap(({ app }) => app?.image ?? [])).toEqual(["web:12", "web:11", "web:10"]);
});

it("pins only an image whose tag has moved, or would be pulled again", () => {
  const images = { moved: digest("a"), same: "db:1@sha256:c", always: "job:1@sha256:d", local: "own:1 (sha256:e)" };
  const services = {
    moved: { image: "web:1" },
    same: { image: "db:1" },
    always: { image: "job:1", pull_policy: "always" },
    local: { image: "own:1" },
  };
  const [old, later] = [
    { number: 1, images },
    { number: 2, images: { ...images, moved: digest("b"), local: "own:1 (sha256:f)" } },
  ];
  expect(pinnedApp({ compose: { services } } as unknown as AppSpec, old, [later, old]).compose).toEqual({
    services: {
      ...services,
      moved: { image: digest("a") },
      always: { image: "job:1@sha256:d", pull_policy: "always" },
    },
  });
});

const appOf = (image: string, secretEnv = {}) => ({ image, secretEnv }) as AppSpec;
const history = (...apps: AppSpec[]) => apps.map((app, index) => ({ number: apps.length - index, images: {}, app }));

it("brings no replaced secret back in a rollback, unless it is told to", () => {
  const releases = history(appOf("web:2", { DB: "new", ADDED: "a" }), appOf("web:1", { DB: "leaked", DROPPED: "d" }));
  const plain = planRollback("shop", releases, undefined, {});
  expect([plain.app, plain.keptSecrets]).toEqual([appOf("web:1", { DB: "new", DROPPED: "d" }), ["DB"]]);
  const told = planRollback("shop", releases, undefined, { oldSecrets: true });
  expect([told.app, told.keptSecrets]).toEqual([appOf("web:1", { DB: "leaked", DROPPED: "d" }), []]);
});

it("refuses a rollback that would change nothing, as only a secret was edited", () => {
  const releases = history(appOf("web:1", { DB: "typo" }), appOf("web:1", { DB: "right" }));
  expect(() => planRollback("shop", releases, undefined, {})).toThrow(/--old-secrets.*only in the secret DB/s);
});

it("returns to the current release after a failed up, and tries a failed rollback again", () => {
  const releases = history(appOf("web:3"), appOf("web:2"), appOf("web:1"));
  const after = (failed?: AppSpec) => planRollback("shop", releases, failed, {}).release.number;
  expect([undefined, appOf("web:4"), appOf("web:3"), appOf("web:2"), appOf("web:1")].map(after)).toEqual([
    2, 3, 3, 2, 1,
  ]);
});
