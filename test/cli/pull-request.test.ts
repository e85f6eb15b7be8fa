import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { readTenantFile } from "../../tenants/preview/many-files";
import { rendered } from "../support/gfm";
import { BOT, GITHUB_TOKEN, pullRequestEvent, startGitHub } from "../support/github";
import { KEY, storedTenant } from "../tenants/operation-support";
import { workspace } from "./support";

type Files = Record<string, string>;

const tenant = (name: string, rest = {}) =>
  JSON.stringify({ name, baseDomain: "example.test", authorizedKey: KEY, ...rest });
const compose = (image: string) => `services: { site: { image: ${image}, ports: ["8000:80"] } }`;

/** A pull request between two sets of files. With no cloud's token, each tenant is refused before the engine is needed. */
async function pullRequest(base: Files, head: Files, settings: Files = {}) {
  const github = await startGitHub();
  const { folder, env, write, run } = workspace({ PATH: "", GITHUB_TOKEN, GITHUB_API_URL: github.url, ...settings });
  Object.assign(env, {
    GITHUB_EVENT_PATH: write("event.json", pullRequestEvent()),
    GITHUB_STEP_SUMMARY: write("summary.md", ""),
  });
  for (const [checkout, files] of Object.entries({ base, head })) {
    mkdirSync(join(folder, checkout, "tenants"), { recursive: true });
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, checkout, name)), { recursive: true });
      writeFileSync(join(folder, checkout, name), text);
    }
  }
  github.files = Object.keys({ ...base, ...head })
    .filter((name) => base[name] !== head[name])
    .map((filename) => ({ filename }));
  return {
    ...{ github, folder, write },
    run: (tenants = "./tenants/") =>
      run(["pull-request", tenants, "--base", join(folder, "base"), "--head", join(folder, "head")]),
    page: () => rendered(github.comments.at(-1)!.body),
  };
}

describe("the tenants of a pull request", () => {
  it("are those whose file, or a file that it names, has changed, on any page of the listing", async () => {
    const same = {
      "tenants/quiet.yaml": tenant("Quiet"),
      "tenants/user.yml": tenant("User", { app: { compose: "apps/site.yaml" } }),
    };
    const pull = await pullRequest(
      { ...same, "tenants/apps/site.yaml": compose("nginx:1") },
      { ...same, "tenants/apps/site.yaml": compose("nginx:2"), "tenants/z.json": tenant("Last") },
    );
    pull.github.files.unshift(...Array.from({ length: 100 }, (_, index) => ({ filename: `docs/${index}.yaml` })));
    expect(await pull.run()).toMatchObject({ code: 2, out: "user: would be refused\nlast: would be refused\n" });
    expect(pull.page().texts("pre")[0]).toContain("refused: CLOUDFLARE_API_TOKEN");
    expect(readFileSync(join(pull.folder, "summary.md"), "utf8")).toContain("### `Last`");

    pull.github.files = Array.from({ length: 3001 }, (_, index) => ({ filename: `${index}` }));
    expect((await pull.run()).out).toContain("quiet: ");
  });

  it("count as destroyed when their file is deleted or gets another slug, and not when it is renamed or broken", async () => {
    const dangersOf = async (head: Files) => {
      const pull = await pullRequest({ "tenants/acme.yaml": tenant("Acme") }, head, {
        HIVEFORGE_HOME: storedTenant().home,
      });
      if (head["tenants/moved.yaml"])
        pull.github.files = [{ filename: "tenants/moved.yaml", previous_filename: "tenants/acme.yaml" }];
      await pull.run();
      return pull
        .page()
        .texts("li")
        .filter((text) => text.includes("Destroying")).length;
    };
    expect(await dangersOf({})).toBe(1);
    expect(await dangersOf({ "tenants/acme.yaml": tenant("Acme", { slug: "acme-2" }) })).toBe(1);
    expect(await dangersOf({ "tenants/moved.yaml": tenant("Acme") })).toBe(0);
    expect(await dangersOf({ "tenants/acme.yaml": "name: [" })).toBe(0);
  });

  it("are all that extend an edited base, along a chain, and never the base itself", async () => {
    const same = {
      "tenants/base.yaml": "extends: ../shared/root.yaml",
      "tenants/a.yaml": "name: A\nextends: base.yaml",
      "tenants/b.yaml": "name: B\nextends: a.yaml",
      "tenants/quiet.yaml": tenant("Quiet"),
    };
    const root = (tier: string) => ({ "shared/root.yaml": tenant("", { name: undefined, tier }) });
    const before = { ...same, ...root("solo") };
    const edits = [root("pro"), { "tenants/base.yaml": `${same["tenants/base.yaml"]}\nsshPort: 2222` }];
    for (const edit of edits) {
      const pull = await pullRequest(before, { ...before, ...edit });
      expect((await pull.run()).out).toBe("a: would be refused\nb: would be refused\n");
      expect(pull.page().texts("pre")).toEqual(Array(2).fill(expect.stringContaining("CLOUDFLARE_API_TOKEN")));
    }
    const deleted = await pullRequest(before, same);
    await deleted.run();
    expect(deleted.page().texts("h3")).toEqual(expect.arrayContaining(["tenants/a.yaml: would be refused"]));
    expect(deleted.page().prose).not.toContain("Destroying");
  });

  it("tell nothing of the runner's variables and files through a reference", async () => {
    const commentWith = async (settings: Files) => {
      const keys = { serverSecret: { fromEnv: "RUNNERS" }, registryPassword: { fromFile: "../../runners.txt" } };
      const pull = await pullRequest({}, { "tenants/a.yaml": tenant("A", keys) }, settings);
      if (settings.RUNNERS) pull.write("runners.txt", settings.RUNNERS);
      await pull.run();
      return pull.github.comments[0]!.body;
    };
    const without = await commentWith({});
    expect(without).toContain("These secrets were not read");
    // Too short for either key, so reading it would show.
    expect(await commentWith({ RUNNERS: "short" })).toBe(without);
  });

  it("may not take the slug of another file's", async () => {
    const base = { "tenants/acme.yaml": tenant("Acme") };
    const pull = await pullRequest(base, { ...base, "tenants/copy.yaml": tenant("Acme", { tier: "pro" }) });
    await pull.run();
    expect(pull.page().texts("pre").join()).toContain('"acme" is also the tenant of tenants/acme.yaml');
  });

  it("keep their files' names as text, and out of the log", async () => {
    const name = "tenants/`$(id)` <img src=x> @all\n::error::[a](b).yaml";
    const pull = await pullRequest({}, { [name]: "nmae: x" });
    const { out, err } = await pull.run();
    expect(out + err).toBe("A file: would be refused\n");
    expect(pull.page().texts("h3")).toEqual([`${name.replace("\n", " ")}: would be refused`]);
    expect(pull.page().prose).not.toContain("@");
  });

  it("can read no file outside the checkout, nor its .git, by any path or link", async () => {
    const secret = compose("the-runners-secret");
    const paths = ["../../secret.yaml", "~/secret.yaml", "../link.yaml", "../linked/secret.yaml", "../.git/config"];
    const tenants = paths.map((path, index) => [
      `tenants/${index}.yaml`,
      tenant(`T${index}`, { app: { compose: path } }),
    ]);
    const pull = await pullRequest({}, { ...Object.fromEntries(tenants), ".git/config": secret }, { HOME: "/nowhere" });
    const outside = pull.write("secret.yaml", secret);
    const head = join(pull.folder, "head");
    writeFileSync(
      join(head, "tenants/absolute.yaml"),
      tenant("Absolute", { servers: [{ cloudInit: { overlay: outside } }] }),
    );
    symlinkSync(outside, join(head, "link.yaml"));
    symlinkSync(pull.folder, join(head, "linked"));
    symlinkSync(pull.write("tenant.yaml", tenant("the-runners-secret")), join(head, "tenants/itself.yaml"));
    pull.github.files.push({ filename: "tenants/absolute.yaml" }, { filename: "tenants/itself.yaml" });

    await pull.run();
    expect(pull.page().texts("pre")).toEqual(
      Array(7).fill(expect.stringContaining("is not a file of this repository")),
    );
    expect(pull.github.comments[0]!.body).not.toContain("runners-secret");

    // Read as text, this path is the checkout's own file. Opened, it is the one outside.
    writeFileSync(join(head, "tenant.yaml"), tenant("Inside"));
    symlinkSync(join(pull.folder, "base"), join(head, "beside"));
    const { error } = readTenantFile({ path: `${head}/beside/../tenant.yaml`, confineTo: head }, { env: {} });
    expect(`${error}`).toContain("is not a file of this repository");
  });
});

describe("the comment", () => {
  const added = { "tenants/acme.yaml": tenant("Acme") };

  it("is made once and then kept up to date, among hundreds and whoever quotes it", async () => {
    const { github, run } = await pullRequest({}, added);
    await run();
    const ours = github.comments[0]!;
    const others = Array.from({ length: 150 }, (_, id) => ({
      id,
      body: ours.body,
      user: id % 2 ? null : { login: "mallory" },
    }));
    github.comments = [...others, { id: 150, body: "Another workflow's", user: BOT }, ours, { ...ours, id: 2000 }];
    const before = structuredClone(github.comments.slice(0, 151));
    github.files = [];
    expect((await run()).code).toBe(0);
    expect(github.comments).toEqual([...before, { ...ours, body: expect.stringContaining("No tenant changes.") }]);
  });

  it("is not made if no tenant is touched, by an outdated run, or for a fork or Dependabot", async () => {
    const [untouched, outdated, fork, bot] = [
      await pullRequest(added, { ...added, "README.md": "x" }),
      await pullRequest({}, added),
      await pullRequest({}, added),
      await pullRequest({}, added, { GITHUB_ACTOR: "dependabot[bot]" }),
    ];
    outdated.github.head = "later";
    fork.write("event.json", pullRequestEvent("mallory/fleet"));
    for (const { run, github } of [untouched, outdated, fork, bot]) {
      expect((await run()).err).not.toContain("error");
      expect(github.comments).toEqual([]);
    }
    expect([...fork.github.requests, ...bot.github.requests]).toEqual([]);
  });

  it("fits however many files are bad", async () => {
    const files = Array.from({ length: 90 }, (_, index) => [`tenants/${index}${"x".repeat(240)}.yaml`, "x"]);
    const { github, run } = await pullRequest({}, Object.fromEntries(files));
    expect((await run()).code).toBe(2);
    expect(github.comments[0]!.body).toMatch(/90 of 90 cannot be applied[^]*Too long/);
  });

  it("says which permission or folder is missing", async () => {
    const { github, run } = await pullRequest({}, added);
    github.mayWrite = false;
    expect(await run()).toMatchObject({ code: 1, err: expect.stringContaining("pull-requests: write") });
    expect(await run("tenats")).toMatchObject({ code: 2, err: expect.stringContaining("no folder tenats") });
  });
});
