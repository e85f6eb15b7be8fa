import { afterEach, describe, expect, it, vi } from "vitest";
import { InputError } from "../../../core/errors";
import { rateLimit } from "../../../lab/clouds/api";
import { withCloud } from "./support";

const { lab, call } = withCloud("HCLOUD_ENDPOINT", "HCLOUD_TOKEN");
const create = (name: string) => call("POST", "/firewalls", { name });
const names = async () => (await call("GET", "/firewalls")).body.firewalls.map(({ name }: { name: string }) => name);

afterEach(() => void vi.useRealTimers());

describe("faults", () => {
  it("hit only the requests that match, as often as asked", async () => {
    lab.faults.add({ service: "linode", effect: "fail" });
    lab.faults.add({
      service: "hetzner",
      method: "post",
      path: "firewalls$",
      body: "bad",
      effect: "fail",
      status: 503,
      times: 1,
    });
    expect((await create("good")).status).toBe(201);
    expect(await create("bad")).toMatchObject({ status: 503, body: { error: { code: "unavailable" } } });
    expect((await create("bad")).status).toBe(201);
  });

  it("count the requests that met them", async () => {
    const id = lab.faults.add({ service: "hetzner", method: "POST", effect: "fail", times: 2 });
    await names();
    expect(lab.faults.hits(id)).toBe(0);
    for (const name of ["one", "two", "three"]) await create(name);
    expect(lab.faults.hits(id)).toBe(2);
  });

  it("throttle until they are cleared", async () => {
    const id = lab.faults.add({ service: "hetzner", effect: "throttle", seconds: 7 });
    for (const name of ["a", "b"]) expect((await create(name)).headers.get("retry-after")).toBe("7");
    lab.faults.clear(id);
    expect(await names()).toEqual([]);
  });

  it("lose a reply after the work is done", async () => {
    lab.faults.add({ service: "hetzner", effect: "lose-reply", times: 1 });
    await expect(create("orphan")).rejects.toThrow();
    expect(await names()).toEqual(["orphan"]);
  });

  it("stall one request while others go by", async () => {
    const take = vi.spyOn(lab.faults, "take");
    lab.faults.add({ service: "hetzner", body: "held", effect: "stall" });
    lab.faults.add({ service: "hetzner", body: "late", effect: "stall", seconds: 0.01 });
    create("held").catch(() => undefined);
    await vi.waitFor(() => expect(take).toHaveBeenCalled());
    await create("late");
    expect(await names()).toEqual(["late"]);
  });

  it("are checked when they are added", () => {
    expect(() => lab.faults.add({ service: "acme", effect: "fail", path: "(" })).toThrow(InputError);
    expect(() => lab.faults.add({ service: "acme", effect: "fail", times: 0 })).toThrow("fault.times");
  });
});

describe("a rate limit", () => {
  it.each([
    [undefined, 10],
    [300, 300],
  ])("lets requests in again after the wait that it names (block of %s)", (blockSeconds, wait) => {
    vi.useFakeTimers({ toFake: ["Date"], now: 1_000_000 });
    const count = rateLimit({ requests: 1, seconds: 10, blockSeconds });
    count();
    expect(count).toThrow(expect.objectContaining({ extras: { headers: { "retry-after": `${wait}` } } }));
    vi.advanceTimersByTime((wait - 1) * 1000);
    expect(count).toThrow("Too many requests");
    vi.advanceTimersByTime(1000);
    expect(count).not.toThrow();
  });
});
