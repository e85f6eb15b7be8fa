import { z } from "zod";
import { found, type Routes } from "../api";
import { enforcedBy, machineOf, type Account, type Firewall } from "./account";
import { invalid, label, list, parse, requireUniqueLabel, tags, timestamp } from "./conventions";
import { ruleSet } from "./rules";

const creation = z.object({ label: label(32), rules: ruleSet, tags: tags.default([]) });
const edit = z.object({ label: label(32), tags, status: z.enum(["enabled", "disabled"]) }).partial();

export function firewallRoutes(account: Account): Routes {
  const all = (): Firewall[] => [...account.firewalls.values()];
  const get = (id: string): Firewall => found(account.firewalls.get(Number(id)));
  const change = async (firewall: Firewall, changes: Partial<Firewall>): Promise<void> => {
    Object.assign(firewall, changes, { updated: timestamp() });
    if (changes.rules || changes.status) await account.enforce(firewall, enforcedBy(firewall));
  };
  return {
    "GET /networking/firewalls": (call) => list(call, all()),
    "GET /networking/firewalls/*": (_, id) => ({ body: get(id) }),
    "GET /networking/firewalls/*/rules": (_, id) => ({ body: get(id).rules }),
    "GET /networking/firewalls/*/devices": (call, id) =>
      list(
        call,
        get(id).entities.map((entity) => ({ id: entity.id, entity })),
      ),
    "POST /networking/firewalls/*/devices": async ({ body }, id) => {
      const firewall = get(id);
      const wanted = parse(z.object({ id: z.int(), type: z.literal("linode") }), body);
      const instance = account.instance(wanted.id);
      if (account.firewallsOf(instance).length > 0) throw invalid("id", "The Linode already has a firewall");
      const entity = { ...wanted, label: instance.label };
      firewall.entities.push(entity);
      await account.enforce(firewall, enforcedBy(firewall));
      return { body: { id: entity.id, entity } };
    },
    "DELETE /networking/firewalls/*/devices/*": async (_, id, deviceId) => {
      const firewall = get(id);
      const entity = found(firewall.entities.find((each) => each.id === Number(deviceId)));
      firewall.entities = firewall.entities.filter((each) => each !== entity);
      await account.machines.setFirewall(machineOf(entity), undefined);
      return { body: {} };
    },
    "POST /networking/firewalls": ({ body }) => {
      const wanted = parse(creation, body);
      requireUniqueLabel(wanted.label, all(), "Cloud Firewalls");
      const now = timestamp();
      const firewall: Firewall = {
        id: account.nextId(),
        ...wanted,
        status: "enabled",
        entities: [],
        created: now,
        updated: now,
      };
      account.firewalls.set(firewall.id, firewall);
      return { body: firewall };
    },
    "PUT /networking/firewalls/*": async ({ body }, id) => {
      const firewall = get(id);
      const changes = parse(edit, body);
      if (changes.label !== firewall.label) requireUniqueLabel(changes.label, all(), "Cloud Firewalls");
      await change(firewall, changes);
      return { body: firewall };
    },
    "PUT /networking/firewalls/*/rules": async ({ body }, id) => {
      const firewall = get(id);
      await change(firewall, { rules: parse(ruleSet, body) });
      return { body: firewall.rules };
    },
    "DELETE /networking/firewalls/*": async (_, id) => {
      const firewall = get(id);
      await account.enforce(firewall, undefined);
      account.firewalls.delete(firewall.id);
      return { body: {} };
    },
  };
}
