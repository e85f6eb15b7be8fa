import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { type RequestListener, createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { keyPairFromSeed } from "../../../core/key-pair";
import { Secret } from "../../../core/secret";
import { planPhase } from "../../../host/phases";
import { filesOf } from "../../../host/render";
import { parseSpec } from "../../../spec/parse";
import { APP_IMAGES, type BenchTenant, newTenant, tenantInput } from "../../../tools/bench/speed/tenant";
import { underVisits } from "../../../tools/bench/speed/visits";

describe("the benchmark's tenant", () => {
  const input = { ...tenantInput(1), authorizedKey: keyPairFromSeed(Buffer.alloc(32)).publicKey };
  const textOf = (plan: BenchTenant["plan"]) =>
    filesOf(planPhase("services", plan))
      .map(({ content }) => (content instanceof Secret ? content.reveal() : content))
      .join("\n");

  function tenant(): BenchTenant {
    const scratch = mkdtempSync(join(tmpdir(), "bench-"));
    onTestFinished(() => rmSync(scratch, { recursive: true }));
    return newTenant(input, scratch, {});
  }

  it("differs after the edit in the app's image alone, for hiveforge and for the peers", () => {
    const first = tenant();
    const before = [readFileSync(first.file, "utf8"), textOf(first.plan)];
    const edited = first.withAppImage(APP_IMAGES.released);
    const after = [readFileSync(edited.file, "utf8"), textOf(edited.plan)];
    expect(after.map((text) => text.replace(APP_IMAGES.released, APP_IMAGES.first))).toEqual(before);
    for (const text of after) expect(text).not.toContain(APP_IMAGES.first);
  });

  it("then has the default app", () => {
    const { plan } = tenant().withAppImage(APP_IMAGES.released);
    const linesOf = (each: typeof plan) => textOf(each).split(/,?\n/).sort();
    expect(linesOf(plan)).toEqual(linesOf({ ...plan, spec: parseSpec(input, { env: {} }) }));
  });
});

describe("the visitor of a release", () => {
  const sample = { seconds: 1, peakMegabytes: 1 };

  async function visitorOf(site: RequestListener): Promise<string[]> {
    const server = createServer(site).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
    return [process.execPath, join(__dirname, "../../../dist/tools/bench/speed/visitor.js"), url];
  }

  it("counts an error and a cut connection as failures, and waits for a slow answer", async () => {
    let seen = 0;
    const command = await visitorOf((request, response) => {
      seen++;
      if (seen === 2) response.writeHead(502).end("Bad gateway");
      else if (seen === 3) request.socket.destroy();
      else setTimeout(() => response.end("Welcome"), seen === 4 ? 400 : 0);
    });
    const { requests } = await underVisits(command, {}, () => vi.waitUntil(() => seen >= 5 && sample, 30_000));
    expect(requests).toMatchObject({ sent: seen - 1, failed: 2 });
    expect(requests!.longestWaitSeconds).toBeGreaterThan(0.39);
  });

  it("starts no release on a site that is already down", async () => {
    const release = vi.fn(async () => sample);
    const command = await visitorOf((_, response) => response.writeHead(502).end());
    await expect(underVisits(command, {}, release)).rejects.toThrow("The visitor ended early");
    expect(release).not.toHaveBeenCalled();
  });
});
