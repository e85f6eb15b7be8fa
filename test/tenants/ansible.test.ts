import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { parse } from "yaml";
import { inventoryYaml } from "../../tenants/ansible/format";
import { ansibleInventory } from "../../tenants/ansible/inventory";
import { HOST_KEY, storedTenant } from "./operation-support";

it("groups servers by tenant and role, and writes nothing but their host keys", async () => {
  const { env, home } = storedTenant({ slug: "acme-2", sshPort: 2222, servers: [{ role: "vpn" }, { label: "web" }] });
  const inventory = await ansibleInventory({ env });
  expect(inventory.all.children).toEqual({
    tenant_acme_2: { hosts: { "vpn.acme-2": {}, "web.acme-2": {} } },
    role_vpn: { hosts: { "vpn.acme-2": {} } },
    role_all_in_one: { hosts: { "web.acme-2": {} } },
  });
  expect(inventory.all.hosts["web.acme-2"]).toMatchObject({ ansible_host: "192.0.2.2", ansible_port: 2222 });
  expect(parse(inventoryYaml(inventory), { version: "1.1" })).toEqual(inventory);
  expect(readdirSync(join(home, "ansible"))).toEqual(["acme-2.known_hosts"]);
  expect(readFileSync(join(home, "ansible", "acme-2.known_hosts"), "utf8")).toBe(
    `vpn.acme-2 ${HOST_KEY}\nweb.acme-2 ${HOST_KEY}\n`,
  );
});

it("marks text that Ansible would take for a template", async () => {
  const inventory = await ansibleInventory(storedTenant({ name: '{{ 6 * 7 }} "Inc"', slug: "acme" }));
  expect(inventoryYaml(inventory)).toContain('hiveforge_tenant_name: !unsafe "{{ 6 * 7 }} \\"Inc\\""\n');
});
