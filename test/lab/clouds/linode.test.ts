import { describe, expect, it, vi } from "vitest";
import { withScopes } from "../../support/console";
import { PUBLIC_KEY, withCloud } from "./support";

const { lab, call } = withCloud("LINODE_URL", "LINODE_TOKEN", "/v4");

const instance = {
  label: "web",
  region: "us-east",
  type: "g6-standard-1",
  image: "linode/debian13",
  root_pass: "Long-enough-1",
  interface_generation: "legacy_config",
};
const rule = {
  action: "ACCEPT",
  protocol: "TCP",
  ports: "22, 8000-8010",
  addresses: { ipv4: ["0.0.0.0/0"], ipv6: ["::/0"] },
};
const rulesOf = (...inbound: object[]) => ({ inbound_policy: "DROP", outbound_policy: "ACCEPT", inbound });
const create = (changes = {}) => call("POST", "/linode/instances", { ...instance, ...changes });
const createFirewall = (changes = {}) =>
  call("POST", "/networking/firewalls", { label: "wall", rules: rulesOf(rule), ...changes });
const scoped = (scope: string) => ({ authorization: `Bearer ${withScopes(lab.env.LINODE_TOKEN, [scope])}` });

describe("the Linode stand-in", () => {
  it("wants the token for the account, and none for the catalog", async () => {
    const wrong = { authorization: "Bearer wrong" };
    expect(await call("GET", "/profile", undefined, wrong)).toMatchObject({
      status: 401,
      body: { errors: [{ reason: "Invalid Token" }] },
    });
    expect((await call("GET", "/regions/us-east", undefined, wrong)).body.capabilities).toContain("Metadata");
    expect((await call("GET", "/linode/types/g6-standard-2")).body.price.monthly).toBe(24);
    for (const id of ["linode/debian12", "linode%2Fubuntu24.04"]) {
      expect((await call("GET", `/images/${id}`)).body.capabilities).toEqual(["cloud-init"]);
    }
    expect((await call("GET", "/regions/moon")).status).toBe(404);
  });

  it("has a token of the documented scopes, and holds each token to its own", async () => {
    expect((await call("GET", "/profile")).headers.get("x-oauth-scopes")).toBe(
      "linodes:read_write firewall:read_write events:read_only images:read_write",
    );
    const statusOf = async (method: string, path: string) =>
      (await call(method, path, undefined, scoped("linodes:read_only"))).status;
    expect(await statusOf("GET", "/linode/instances")).toBe(200);
    expect(await statusOf("POST", "/linode/instances")).toBe(401);
    for (const path of ["/images/linode/debian13", "/networking/firewalls", "/account/events", "/account/settings"]) {
      expect(await statusOf("GET", path), path).toBe(401);
    }
  });

  it("is a new account, in which an instance that names no kind of interface cannot boot", async () => {
    const { body } = await create({ interface_generation: undefined });
    expect(body).toMatchObject({ interface_generation: "linode", status: "offline", ipv4: [] });
    expect((await call("POST", `/linode/instances/${body.id}/boot`)).status).toBe(400);
    await call("PUT", "/account/settings", { interfaces_for_new_linodes: "linode_only" }, scoped("*"));
    expect((await create({ label: "other" })).body.errors).toMatchObject([{ field: "interface_generation" }]);
    expect(lab.machines.all.size).toBe(0);
  });

  it("boots a machine behind its firewall, and passes on every later change", async () => {
    const firewall = (await createFirewall()).body;
    const { body } = await create({
      firewall_id: firewall.id,
      authorized_keys: [PUBLIC_KEY],
      metadata: { user_data: btoa("#cloud-config") },
    });
    const machine = lab.machines.get(`linode-${body.id}`);
    expect(body).toMatchObject({ status: "running", ipv4: [machine.ipv4], ipv6: `${machine.ipv6}/128` });
    expect(JSON.stringify(body)).not.toContain(instance.root_pass);
    expect(machine).toMatchObject({
      suite: "trixie",
      userData: "#cloud-config",
      rootKeys: [PUBLIC_KEY],
      rootPassword: instance.root_pass,
    });
    expect(machine.firewall).toEqual([
      {
        protocol: "tcp",
        ports: [
          [22, 22],
          [8000, 8010],
        ],
        sources: ["0.0.0.0/0", "::/0"],
      },
    ]);

    await call("PUT", `/networking/firewalls/${firewall.id}/rules`, rulesOf());
    expect(machine.firewall).toEqual([]);
    await call("DELETE", `/networking/firewalls/${firewall.id}`);
    expect(machine.firewall).toBeUndefined();
    await call("DELETE", `/linode/instances/${body.id}`);
    expect(lab.machines.all.size).toBe(0);
    expect((await call("DELETE", `/linode/instances/${body.id}`)).status).toBe(404);
  });

  it("reboots to resize, and will not shrink below the disk", async () => {
    const { id } = (await create()).body;
    const resize = async (type: string, grow: boolean) =>
      (await call("POST", `/linode/instances/${id}/resize`, { type, allow_auto_disk_resize: grow })).status;
    expect([await resize("g6-standard-2", false), await resize("g6-standard-1", false)]).toEqual([200, 200]);
    expect([await resize("g6-standard-2", true), await resize("g6-standard-1", false)]).toEqual([200, 400]);
    expect(lab.machines.get(`linode-${id}`).reboots).toBe(3);
  });

  it.each([
    [{ label: "a--b" }, "label"],
    [{ label: "1st" }, "label"],
    [{ label: "x".repeat(65) }, "label"],
    [{ region: "moon" }, "region"],
    [{ type: "huge" }, "type"],
    [{ image: "linode/ubuntu24.04" }, "image"],
    [{ root_pass: "aaaaaaaaaaaa" }, "root_pass"],
    [{ authorized_keys: [`${PUBLIC_KEY}\n`] }, "authorized_keys.0"],
    [{ tags: ["ab"] }, "tags.0"],
    [{ firewall_id: 1 }, "firewall_id"],
    [{ metadata: { user_data: "#cloud-config" } }, "metadata.user_data"],
    [{ metadata: { user_data: btoa("x".repeat(16_385)) } }, "metadata.user_data"],
  ])("refuses bad instance %#", async (changes, field) => {
    expect(await create(changes)).toMatchObject({ status: 400, body: { errors: [{ field }] } });
    expect(lab.machines.all.size).toBe(0);
  });

  it.each([
    { label: "x".repeat(33) },
    { rules: rulesOf(...Array(26).fill(rule)) },
    { rules: rulesOf({ ...rule, addresses: { ipv4: ["192.0.2.1"] } }) },
    { rules: rulesOf({ ...rule, addresses: { ipv4: ["0.0.0.0/0"], ipv6: [] } }) },
    { rules: rulesOf({ ...rule, ports: Array(8).fill("1-2").join() }) },
    { rules: rulesOf({ ...rule, ports: "65536" }) },
  ])("refuses bad firewall %#", async (changes) => {
    expect((await createFirewall(changes)).status).toBe(400);
  });

  it("lists a machine that is still being made, holds its label, and removes it if asked", async () => {
    const reallyCreate = lab.machines.create.bind(lab.machines);
    let finish = () => {};
    const slow = vi
      .spyOn(lab.machines, "create")
      .mockImplementation((request) => new Promise((resolve) => (finish = () => resolve(reallyCreate(request)))));
    const creating = create();
    await vi.waitFor(() => expect(slow).toHaveBeenCalled());
    const [{ id }] = (await call("GET", "/linode/instances")).body.data;
    expect((await create()).body.errors[0].reason).toContain("unique");
    const deleting = call("DELETE", `/linode/instances/${id}`);
    await vi.waitFor(async () => expect((await call("GET", `/linode/instances/${id}`)).body.status).toBe("deleting"));
    finish();
    await Promise.all([creating, deleting]);
    expect(lab.machines.all.size).toBe(0);
  });

  it("forgets an instance whose machine could not be made", async () => {
    vi.spyOn(lab.machines, "create").mockRejectedValue(new Error("out of disk"));
    expect(await create()).toMatchObject({ status: 500, body: { errors: [{ reason: "out of disk" }] } });
    expect((await call("GET", "/linode/instances")).body.results).toBe(0);
  });

  it("pages and filters", async () => {
    for (let n = 0; n < 27; n++) await createFirewall({ label: `wall${n}`, tags: n > 0 ? ["Ours"] : [] });
    const list = async (query: string, filter: object) =>
      (await call("GET", `/networking/firewalls?${query}`, undefined, { "x-filter": JSON.stringify(filter) })).body;
    expect(await list("page_size=25&page=2", { tags: "ours" })).toMatchObject({
      data: [{ label: "wall26" }],
      pages: 2,
      results: 26,
    });
    expect((await list("", { "+or": [{ label: "wall0" }, { label: { "+contains": "ll2" } }] })).results).toBe(9);
    expect((await list("page_size=24", {})).errors[0].field).toBe("page_size");
    expect((await list("", { colour: "red" })).errors[0].field).toBe("X-Filter");
  });

  it("throttles the twenty-first create", async () => {
    const replies = await Promise.all(Array.from({ length: 21 }, (_, n) => create({ label: `web${n}` })));
    const refused = replies.filter(({ status }) => status !== 200);
    expect(refused).toMatchObject([{ status: 429 }]);
    expect(Number(refused[0]!.headers.get("retry-after"))).toBeGreaterThan(0);
  });
});
