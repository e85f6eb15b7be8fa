import { expect, it } from "vitest";
import { checkUserData } from "../../host/cloud-init";
import { planPhase } from "../../host/phases";
import { renderInput } from "../../host/render";
import { planOf, userDataOf } from "../host/plans";
import { ed25519, parse, problems } from "./helpers";

const times = <T>(length: number, make: (index: number) => T) => Array.from({ length }, (_, index) => make(index));
const composeOf = (count: number) => ({
  services: Object.fromEntries(times(count, (n) => [`s${n}`, { image: "nginx", ports: n ? [] : ["8000:80"] }])),
});

it("gives a server 100 keys, beside 40 ranges of ports and an enrollment", () => {
  const authorizedKey = times(100, (n) => `${ed25519(`${n}`)} user${n}@laptop`);
  const openPorts = times(40, (n) => `${30_000 + n * 100}-${30_050 + n * 100}/udp`);
  const keys = { authorizedKey, enrollment: "required", servers: [{ openPorts }] };
  expect(() => checkUserData(parse(keys))).not.toThrow();
  const plan = planOf(keys);
  for (const key of [plan.tenantKey, authorizedKey[0]]) expect(userDataOf(plan).text).toContain(key);
  const hardening = renderInput(planPhase("hardening", plan), { mode: "apply" });
  expect(authorizedKey.filter((key) => !hardening.includes(key))).toEqual([]);
});

it("sends a server a few times the size of 7 long variables, however many services get them", () => {
  const env = Object.fromEntries(times(7, (n) => [`V${n}`, `${n}`.repeat(128_000)]));
  const phase = planPhase("services", planOf({ app: { compose: composeOf(100), env } }));
  expect(renderInput(phase, { mode: "apply" }).length).toBeLessThan(3_000_000);
});

it("limits the names of the variables, which are written once for each service", () => {
  const env = Object.fromEntries(times(512, (n) => [`V${n}`.padEnd(16, "_"), "1"]));
  expect(problems({ app: { compose: composeOf(128), env } })).toEqual([]);
  expect(problems({ app: { compose: composeOf(129), env } })).toEqual([expect.stringMatching(/^app\.env: .* 1 MB/)]);
});
