import { expect, it } from "vitest";
import { describeLab } from "../support/lab";
import { BASE, NOTHING, cloudApi, destroy, healthy, inClouds, recordsPath } from "../support/tenants";

describeLab("a tenant whose domain an operator has edited", () => {
  it("gets its certificate under a CAA record that allows it, and is repaired with a proxied name left so", async () => {
    const domain = `edited.${BASE}`;
    const path = await recordsPath();
    const caa = { name: domain, type: "CAA", data: { flags: 0, tag: "issue", value: "letsencrypt.org" } };
    const { id } = (await cloudApi("cloudflare", path, "POST", caa)).result;
    const spec = { name: "Edited", servers: [{ role: "app" }] };
    await healthy(spec);

    const find = async () => (await cloudApi("cloudflare", `${path}?name=*.${domain}&type=A`)).result[0];
    const proxied = (await cloudApi("cloudflare", `${path}/${(await find()).id}`, "PATCH", { proxied: true })).result;
    await healthy(spec, ["--repair"]);
    expect(await find()).toEqual(proxied);

    await cloudApi("cloudflare", `${path}/${id}`, "DELETE");
    expect((await destroy("edited")).code).toBe(0);
    expect(await inClouds("edited")).toEqual(NOTHING);
  });
});
