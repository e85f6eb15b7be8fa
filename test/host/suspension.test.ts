import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { expect, it } from "vitest";
import { renderCaddyfile } from "../../host/caddyfile";
import { planPhase } from "../../host/phases";
import { suspendPhase } from "../../host/phases/suspension";
import { shellText } from "../../host/shell";
import { write } from "../spec/helpers";
import { CLOUDFLARE_TOKEN, planOf } from "./plans";

const two = { servers: [{ label: "one" }, { label: "two" }], tls: { cloudflareToken: CLOUDFLARE_TOKEN } };
const NOTICE = suspendPhase().steps[0]!.args as string[];

/** The Caddyfile after a routine has edited it. */
function edited(caddyfile: string, ...call: string[]) {
  const path = write("Caddyfile", "");
  writeFileSync(path, caddyfile);
  const script = `${shellText("suspension")}
    CADDYFILES=("$0") work=${dirname(path)}
    update_caddyfile() { cp "$work/wanted" "$1"; }
    reload_caddy() { :; }
    "$@"`;
  execFileSync("bash", ["-ec", script, path, ...call]);
  return readFileSync(path, "utf8");
}

it.each(["one", "two"])("edits the Caddyfile of the server %s to just what a run would write", (label) => {
  const { spec, server } = planOf(two, label);
  const [usual, suspended] = [renderCaddyfile(spec, server), renderCaddyfile(spec, server, true)];
  expect(suspended.match(/ 503$/gm)).toHaveLength(label === "one" ? 3 : 1);
  expect(edited(usual, "show_notice", ...NOTICE)).toBe(suspended);
  expect(edited(suspended, "show_notice", ...NOTICE)).toBe(suspended);
  expect(edited(suspended, "lift_notice")).toBe(usual);
});

it("lifts the notice from one site alone", () => {
  const { spec, server } = planOf();
  const site = `registry.${spec.slug}.${spec.baseDomain}`;
  const text = edited(renderCaddyfile(spec, server, true), "lift_notice", site);
  expect(text.match(/^\S+(?= \{\n\t# Suspended)/gm)).toEqual([`${spec.slug}.${spec.baseDomain}`]);
});

it("leaves a Caddyfile alone that is someone else's", () => {
  const theirs = "example.test {\n\trespond hello\n}\n";
  expect(edited(theirs, "show_notice", ...NOTICE)).toBe(theirs);
});

it("releases nothing while suspended, and probes the notice", () => {
  const plan = planOf({}, undefined, { isSuspended: true });
  const libraries = planPhase("services", plan).steps.map(({ library }) => library);
  expect(libraries.filter((name) => ["release", "ctfd", "app-images"].includes(name))).toEqual([]);
  expect(planPhase("healthcheck", plan).steps.map(({ id }) => id)).toEqual([
    "docker",
    "notice",
    "app_stopped",
    "wireguard",
  ]);
});
