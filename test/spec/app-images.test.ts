import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, it } from "vitest";
import { imagesOf } from "../../host/phases/images";
import { maskSpec } from "../../spec/mask";
import { type ParseOptions, parseSpec } from "../../spec/parse";

const folder = mkdtempSync(join(tmpdir(), "hf-images-"));
afterAll(() => rmSync(folder, { recursive: true }));

function parse(app: object, options: ParseOptions = {}) {
  const input = { name: "Acme", baseDomain: "a.test", app: { image: "ghcr.io/acme/web:1", port: 80, ...app } };
  return parseSpec(input, { folder, env: { PATH: folder }, keyOptional: true, ...options });
}
const login = (host: string) => ({ host, user: "deploy", password: "a-long-token" });

it.for([
  ["GHCR.io", "ghcr.io"],
  ["https://index.docker.io/v1/", "docker.io"],
  ["https://registry.example:5000", "registry.example:5000"],
])("reads the registry %s as an image names it", ([given, host]) => {
  expect(parse({ registries: [login(given!)] }).app.registries).toEqual([login(host!)]);
});

it("refuses a host with a path, a host given twice, and a login without a password", () => {
  expect(() => parse({ registries: [login("ghcr.io/acme")] })).toThrow(
    "app.registries[0].host: must be a registry's host",
  );
  expect(() => parse({ registries: [login("ghcr.io"), login("ghcr.io")] })).toThrow("app.registries[1].host: is also");
  expect(() => parse({ registries: [{ host: "ghcr.io", user: "a" }] })).toThrow(
    "app.registries[0].password: is required",
  );
});

it("masks a registry's password", () => {
  expect(JSON.stringify(maskSpec(parse({ registries: [login("ghcr.io")] })))).not.toContain("a-long-token");
});

it("knows an archive by its content, and needs it no more once it is parsed", () => {
  const idOf = (content: string) => {
    writeFileSync(join(folder, "web.tar"), content);
    return parse({ localImages: ["web.tar"] }).app.localImages!;
  };
  const [first, second] = [idOf("one"), idOf("two")];
  expect(first[0]!.id).not.toBe(second[0]!.id);
  rmSync(join(folder, "web.tar"));
  expect(parse({ localImages: first }).app.localImages).toEqual(first);
  expect(() => parse({ localImages: ["web.tar"] })).toThrow("app.localImages[0]: there is no file");
});

it("says what is missing for an image of this machine, and asks nothing for a spec that is not trusted", () => {
  expect(() => parse({ localImages: ["web:1"] })).toThrow("There is no docker on the path");
  expect(parse({ localImages: ["web:1", "/etc/x.tar"] }, { confineTo: folder }).app.localImages).toHaveLength(2);
});

it("fetches no private or local image at first boot", () => {
  const fetched = (app: object) => {
    const spec = parse(app, { confineTo: folder });
    return imagesOf(spec, spec.servers).containerImages.includes("ghcr.io/acme/web:1");
  };
  const apps = [
    {},
    { registries: [login("docker.io")] },
    { registries: [login("ghcr.io")] },
    { localImages: ["a.tar"] },
  ];
  expect(apps.map(fetched)).toEqual([true, true, false, false]);
});
