import type { EngineWorld } from "./engine-world";

export const PARKED = ["192.0.2.0", "100::"];

/** What the zone's name servers answer, now and at each moment when a cloud gave up a machine's addresses. */
export function watchDeletes({ machines, names }: EngineWorld) {
  const contents = () =>
    (names.zones.get("ctfhive.test") ?? [])
      .toSorted((a, b) => a.type.localeCompare(b.type))
      .map(({ content }) => content);
  const atDelete: string[][] = [];
  const remove = machines.remove.bind(machines);
  machines.remove = (id) => {
    atDelete.push(contents());
    return remove(id);
  };
  return { contents, atDelete };
}
