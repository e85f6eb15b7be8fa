import { formatMessage, RequestRefusedError } from "../gateway/message";
import type { Request } from "../gateway/server";
import type { WindowDiscovery } from "../gossip/discovery";
import { formatOrganisation } from "../organisation/chain";
import type { Identity } from "./identity";
import type { HeldRecord } from "./record";
import { bearerIn } from "./roster";
import type { RosterSource } from "./source";

export interface GuardParts {
  identity: Identity;
  record: HeldRecord;
  source: RosterSource;
  discovery: WindowDiscovery;
  onVerdict?: (verdict: string, address: string) => void;
}

/** Throws unless this guard may admit. The error is a 503, not a 403: a guard with stale data must not block a boot. */
export function requireService({ identity, source }: Pick<GuardParts, "identity" | "source">): void {
  const isMember = bearerIn(source.roster(), identity.authorization.reveal()) !== undefined;
  const reason = isMember ? source.whyStale() : "the guard's own node is revoked or has expired";
  if (reason) throw new Error(reason);
}

export function guardRouter(parts: GuardParts): (request: Request) => Promise<string> {
  const { identity, record, source, discovery, onVerdict } = parts;
  const member = (authorization = ""): string => {
    const name = bearerIn(source.roster(), authorization) ?? refuse("a secret that is unknown, expired or revoked");
    requireService(parts);
    return name;
  };

  return async ({ route, authorization, body, from }) => {
    switch (route) {
      case "GET /v1/preboot": {
        if (authorization !== undefined) {
          const known = member(authorization);
          onVerdict?.(`admitted ${known}`, from);
          return formatMessage({ known });
        }
        // One refusal stops a preboot, so a guard that cannot see the windows fails instead of refusing.
        requireService(parts);
        const window = await discovery.openWindow();
        if (!window) refuse("an unknown machine, and no window is open");
        onVerdict?.(`sent an unknown machine to the gateway on ${window.node}`, from);
        return formatMessage({ gateway: window.gateway.replace(/^https:\/\//, "") });
      }
      case "GET /v1/members": {
        // Without this line a caller takes the list's revocations, and asks for no verdict.
        const guard = source.isRosterListed() ? `${identity.id} ${identity.pin}` : undefined;
        return source.list().text + formatMessage({ guard });
      }
      case "POST /v1/certificate":
        member(authorization);
        return source.certificate(authorization ?? "", body);
      case "POST /v1/roster":
        member(authorization);
        return JSON.stringify(source.roster());
      case "POST /v1/organisation":
        member(authorization);
        return formatOrganisation(record.current());
      default:
        refuse("no such request");
    }
  };
}

function refuse(reason: string): never {
  throw new RequestRefusedError(reason);
}
