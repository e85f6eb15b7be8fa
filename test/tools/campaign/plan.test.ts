import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { PHASES } from "../../../host/phases";
import { chainsOf, planCampaign, sampleOf, selectCases } from "../../../tools/campaign/plan";
import { REQUESTS } from "../../../tools/campaign/requests";
import { Results } from "../../../tools/campaign/results";
import { API_FAULTS, FAULTS, SIGNALS } from "../../../tools/campaign/types";

const cases = planCampaign(1);
const ids = (some: { id: string }[]) => some.map(({ id }) => id);

describe("the campaign's plan", () => {
  it("has 200 cases or more, 40 or more of them on guests, each with a name of its own", () => {
    expect(new Set(ids(cases)).size).toBe(cases.length);
    expect(cases.length).toBeGreaterThanOrEqual(200);
    expect(cases.filter(({ onGuest }) => onGuest).length).toBeGreaterThanOrEqual(40);
  });

  it("has every fault, every phase's inside and end, and every API's faults on a create, an edit and a destroy", () => {
    const has = (pattern: string) => expect(() => selectCases(cases, [pattern]), pattern).not.toThrow();
    for (const fault of FAULTS) has(`*.${fault}.*`);
    for (const phase of PHASES) [`*.within-${phase}*`, `*.after-${phase}`].forEach(has);
    for (const request of Object.keys(REQUESTS)) has(`*.${request}`);
    for (const signal of SIGNALS)
      ["create", "repair", "destroy"].forEach((operation) => has(`*.${operation}.${signal}.*`));
    for (const fault of API_FAULTS) {
      for (const cloud of ["linode", "hetzner"]) {
        ["create-instance", "set-rules", "delete-instance"].forEach((call) => has(`*.${fault}.${cloud}-${call}`));
      }
      ["create", "change", "delete"].forEach((verb) => has(`*.${fault}.cloudflare-${verb}-record`));
    }
  });

  it("has each signal, a reboot and a full disk of the operator's inside and after every phase, and the rest where they can be met", () => {
    const moments = PHASES.flatMap((phase) => [`within-${phase}`, `after-${phase}`]);
    const without = (fault: string) =>
      moments.filter((moment) => !ids(cases).some((id) => RegExp(`\\.${fault}\\.${moment}`).test(id)));
    for (const fault of [...SIGNALS, "reboot", "full-(local|audit|state)-disk"])
      expect(without(fault), fault).toEqual([]);
    expect(without("cut-ssh")).toEqual(["after-healthcheck"]);
    expect(without("full-server-disk")).toEqual(["after-tls", "within-healthcheck", "after-healthcheck"]);
  });

  it("is the same for a seed, and another arrangement of the same cases for another", () => {
    expect(planCampaign(1)).toEqual(cases);
    expect(ids(planCampaign(2))).not.toEqual(ids(cases));
    expect(ids(planCampaign(2)).sort()).toEqual(ids(cases).sort());
  });

  it.each([0, 1, 2, 3, 99])("gives each case of seed %i the tenant that it needs, and leaves none", (seed) => {
    expect(planCampaign(seed)).toHaveLength(cases.length);
    for (const chain of chainsOf(planCampaign(seed))) {
      expect(chain.findLastIndex(({ operation }) => ["create", "fill", "take"].includes(operation))).toBe(0);
      expect(chain.findIndex(({ recovery }) => recovery === "destroy")).toBe(chain.length - 1);
      for (const { moment, cloud } of chain) {
        if (moment.at === "request") expect([cloud, "cloudflare"]).toContain(REQUESTS[moment.request].service);
      }
    }
    expect(sampleOf(planCampaign(seed)).length).toBeGreaterThanOrEqual(3);
  });

  it("selects by case or by chain, and refuses a name that matches nothing", () => {
    expect(ids(selectCases(cases, [cases[3]!.id]))).toEqual([cases[3]!.id]);
    expect(selectCases(cases, ["guest-2"])).toEqual(cases.filter(({ chain }) => chain === "guest-2"));
    expect(() => selectCases(cases, ["guest-2", "guest.(reboot"])).toThrow(
      'No case or chain is called "guest.(reboot"',
    );
  });
});

describe("the results file", () => {
  function resultsPath() {
    const folder = mkdtempSync(join(tmpdir(), "hf-results-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    return join(folder, "results.jsonl");
  }

  it("counts a case's newest result under its seed, and never one whose fault did not trigger", () => {
    const path = resultsPath();
    const [first, second, third] = ids(cases) as [string, string, string];
    const rest = { onGuest: true, problems: [], exits: [], seconds: 0 };
    const earlier = new Results(1, path);
    earlier.add({ id: first, outcome: "failed", ...rest });
    earlier.add({ id: first, outcome: "passed", ...rest });
    earlier.add({ id: second, outcome: "not-struck", ...rest });
    new Results(2, path).add({ id: third, outcome: "passed", ...rest });

    const resumed = new Results(1, path);
    expect([first, second, third].map((id) => resumed.hasPassed(id))).toEqual([true, false, false]);
    expect(resumed.summaryOf(cases.slice(0, 3))).toMatchObject({ passed: 1, notStruck: [second], notRun: [third] });
  });

  it("is refused if it holds something else", () => {
    const path = resultsPath();
    writeFileSync(path, "name: Acme\n");
    expect(() => new Results(1, path)).toThrow("Name another file");
  });
});
