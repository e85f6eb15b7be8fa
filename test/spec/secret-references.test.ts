import { describe, expect, it } from "vitest";
import { readRemoteRequest } from "../../control-plane/fleet/intake";
import { maskSpec, secretsOf } from "../../spec/mask";
import { parseSpec } from "../../spec/parse";
import { PLACEHOLDER } from "../../spec/placeholders";
import { withStoredSecrets } from "../../spec/stored-secrets";
import { allKeys } from "../../spec/walk";
import { parseForPreview } from "../../tenants/preview/one-tenant";
import { folder, MINIMAL, parse, PRIVATE_KEY, problems, problemsOf, write } from "./helpers";

const SECRET = "a-secret-that-is-long-enough";
const ssh = (keys: object, label = "app") => ({ label, ssh: { host: `${label}.example.com`, ...keys } });

/** For each secret of the schema, a spec that has it. */
const SPECS: Record<string, (secret: unknown) => object> = {
  serverSecret: (serverSecret) => ({ serverSecret }),
  registryPassword: (registryPassword) => ({ registryPassword }),
  "servers[].ssh.privateKey": (privateKey) => ({ servers: [ssh({ privateKey })] }),
  "servers[].ssh.password": (password) => ({ servers: [ssh({ password })] }),
  "app.secretEnv": (KEY) => ({ app: { secretEnv: { KEY } } }),
  "tls.cloudflareToken": (cloudflareToken) => ({ tls: { cloudflareToken } }),
  "tls.fallback.hmacKey": (hmacKey) => ({ tls: { fallback: { acmeDirectory: "zerossl", keyId: "id", hmacKey } } }),
};

describe.each(Object.entries(SPECS))("%s", (path, specWith) => {
  const secret = path.endsWith("privateKey") ? PRIVATE_KEY : SECRET;

  it("is the same from a variable or a file as when it is written out, and is masked", () => {
    expect(allKeys().find((each) => each.path === path)?.key.secret).toBe(true);
    const written = parse(specWith(secret));
    write("secret", `${secret.trimEnd()}\n`);
    expect(parse(specWith({ fromEnv: "S" }), { env: { S: secret } })).toEqual(written);
    expect(parse(specWith({ from_file: "secret" }))).toEqual(written);
    expect(secretsOf(written)).toEqual([secret]);
    expect(secretsOf(maskSpec(written))).toEqual(["[redacted]"]);
  });

  it("has just one problem if its variable is not set", () => {
    expect(problems(specWith({ fromEnv: "S" }))).toEqual([expect.stringContaining("from $S, which is not set")]);
  });

  it("is never read for an untrusted spec, whose preview takes the tenant's own", () => {
    const stored = parse(specWith(secret));
    for (const reference of [{ fromEnv: "S" }, { fromFile: write("other", "the-runner's-own-secret") }]) {
      const options = { env: { S: "the-runner's-own-secret" }, folder, confineTo: folder };
      const { spec, unread } = parseForPreview({ ...MINIMAL, ...specWith(reference) }, options);
      expect(JSON.stringify(spec)).not.toContain("runner");
      expect(unread).toHaveLength(1);
      expect(withStoredSecrets(spec, stored)).toEqual(stored);
      // The program parses a new tenant's spec again.
      expect(parseSpec(withStoredSecrets(spec, undefined), { env: {} })).toEqual(spec);
      expect(problems(specWith(reference), options)).toEqual([expect.stringContaining("cannot come from a variable")]);
    }
  });
});

describe("a reference", () => {
  const valueOf = (content: string | Buffer) =>
    parse({ app: { secretEnv: { A: { fromFile: write("value", content) } } } }).app.secretEnv.A;

  it("loses the end of a single line, and keeps several lines whole", () => {
    const saved = [
      "pässwort",
      "pässwort\n  \n",
      "\uFEFFpässwort\r\n\r\n",
      Buffer.from("\uFEFFpässwort\r\n", "utf16le"),
    ];
    expect(saved.map(valueOf)).toEqual(Array(4).fill("pässwort"));
    expect(["a b\n", " a\nb\n"].map(valueOf)).toEqual(["a b", " a\nb\n"]);
    expect(() => valueOf("secret \r\n")).toThrow("has a space before or after the secret");
  });

  it.each<[unknown, string]>([
    [{ fromEnv: "EMPTY" }, "from $EMPTY, which is empty"],
    [{ fromEnv: "constructor" }, "which is not set"],
    [{ fromEnv: "SHORT" }, "must be 16 characters or more"],
    [{ fromEnv: "$NAME" }, 'with no "$"'],
    [{ fromEnv: "pasted secret!" }, "needs the name of a variable"],
    [{ fromEnv: "PULUMI_CONFIG_PASSPHRASE" }, "which hiveforge manages all tenants with"],
    [{ fromEnv: "A", fromFile: "b" }, "is a mapping of another form"],
    [{ env: "A" }, "Write { fromEnv: NAME }"],
    [{ fromFile: "gone" }, "gone: there is no such file"],
    [{ fromFile: "blank" }, "blank: is empty"],
    [{ fromFile: null }, "needs the path of a file"],
  ])("%j is refused", (serverSecret, reason) => {
    write("blank", " \n");
    const found = problems(
      { serverSecret },
      { env: { EMPTY: "", SHORT: "hunter2", PULUMI_CONFIG_PASSPHRASE: SECRET } },
    );
    expect(found).toEqual([expect.stringContaining(reason)]);
    expect(found[0]).toMatch(/^serverSecret: /);
    expect(found[0]).not.toMatch(/hunter2|pasted/);
  });

  it("is refused where the value would be shown, and for a whole mapping", () => {
    expect(problems({ app: { env: { A: { fromEnv: "A" } }, secretEnv: { fromFile: ".env" } } })).toEqual([
      expect.stringMatching(/^app.secretEnv: takes a reference for each name/),
      expect.stringMatching(/^app.env.A: is not a secret/),
    ]);
  });

  it("is refused over HTTP, in the same words whether or not the service has it", () => {
    const references = [
      { fromEnv: "S" },
      { fromEnv: "T" },
      { fromFile: write("secret", SECRET) },
      { fromFile: "gone" },
    ];
    for (const reference of references) {
      const body = { ...MINIMAL, serverSecret: reference, app: { secretEnv: { A: reference } } };
      expect(problemsOf(() => readRemoteRequest(body, { S: SECRET }, true))).toEqual(
        ["serverSecret", "app.secretEnv.A"].map(
          (path) => `${path}: cannot come from a variable or a file here. Give the secret itself.`,
        ),
      );
    }
  });
});

describe("a preview of the operator's own spec", () => {
  it("reads what is at hand, and takes the rest from the same key of the same server", () => {
    const stored = parse({
      servers: [ssh({ password: "of-b" }, "b")],
      app: { secretEnv: { HERE: "old", AWAY: "kept" } },
    });
    const edit = {
      servers: ["a", "b"].map((label) => ssh({ password: { fromFile: "gone" } }, label)),
      app: { secretEnv: { HERE: { fromEnv: "HERE" }, AWAY: { fromEnv: "AWAY" }, NEW: { fromEnv: "NEW" } } },
    };
    const { spec, unread } = parseForPreview({ ...MINIMAL, ...edit }, { env: { HERE: "new" }, folder });
    const { app, servers } = withStoredSecrets(spec, stored);
    expect(app.secretEnv).toEqual({ HERE: "new", AWAY: "kept", NEW: PLACEHOLDER });
    expect(servers.map((server) => server.ssh?.password)).toEqual([PLACEHOLDER, "of-b"]);
    expect(unread).toContain("app.secretEnv.AWAY ($AWAY)");
  });
});
