import { InputError } from "../../core/errors";
import type { Environment } from "../../core/home";
import { type SpecRequest, parseRequest, withoutDefaults } from "../../spec/defaults";
import type { Destination } from "./views";

/** A tenant's spec with its servers at the destination. Applying that to the result changes nothing more. */
export function movedRequest(request: SpecRequest, to: Destination, env: Environment): SpecRequest {
  const input = withoutDefaults(request, request.spec.servers);
  const created = input.servers.filter(({ ssh }) => !ssh).map(({ label }) => label);
  if (created.length === 0)
    throw InputError.at("servers", `hiveforge created none of ${input.slug}'s, so none can move.`);
  const { servers: labels = created, partial, ...place } = to;
  const unknown = labels.find((label) => !created.includes(label));
  if (unknown !== undefined) {
    throw InputError.at("servers", `hiveforge created no server "${unknown}". Name some of: ${created.join(", ")}.`);
  }
  const servers = input.servers.map((server) => {
    if (server.ssh || !labels.includes(server.label)) return server;
    const { region, plan, image, ...anywhere } = server;
    return { ...(place.cloud && place.cloud !== server.cloud ? anywhere : server), ...place };
  });
  // The rest of it was checked when it came.
  return parseRequest({ ...input, servers }, { env, keyOptional: true, accepted: true });
}
