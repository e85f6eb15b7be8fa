import { nodeBySecret } from "../state/read";
import { ListPublisher } from "../trust/publisher";
import { certificateFor } from "../trust/renewals";
import type { Enrollments } from "./enrollments";
import type { ImageDownloads } from "./images";
import { RequestRefusedError, formatMessage, parseChallenge } from "./message";
import type { Proofs } from "./proofs";
import type { Download, Request } from "./server";
import { gatewayAddress } from "./tunnel";

export interface RouteParts {
  agent: string;
  /** The state's folder. */
  folder: string;
  proofs: Proofs;
  enrollments: Enrollments;
  images: ImageDownloads;
  /** The first two numbers of the tunnel's range, if there is a tunnel. */
  prefix?: string;
}

export function router({
  agent,
  folder,
  proofs,
  enrollments,
  images,
  prefix,
}: RouteParts): (request: Request) => Promise<string | Download> {
  const publisher = new ListPublisher(folder);
  return async ({ route, body, authorization, from, to }) => {
    const image = /^GET \/v1\/images\/(.+)$/.exec(route)?.[1];
    if (image) return images.open(image, authorization, from);
    switch (route) {
      case "GET /v1/agent":
        return agent;
      case "GET /v1/images":
        return images.list(authorization);
      case "GET /v1/members":
        return publisher.current().text;
      case "POST /v1/certificate": {
        const node = nodeBySecret(folder, authorization?.replace(/^Bearer /, "") ?? "");
        if (!node) throw new RequestRefusedError("not the secret of a pending or confirmed node");
        return certificateFor(folder, node, body);
      }
      case "POST /v1/challenge":
        return formatMessage({ challenge: proofs.challenge(parseChallenge(body).certificate) });
      case "POST /v1/enroll":
        return enrollments.enroll(body, from);
      case "POST /v1/confirm":
        // Replies to such a source go into the tunnel, so nobody outside it can have finished the handshake.
        if (!prefix || to !== gatewayAddress(prefix) || !from.startsWith(`${prefix}.`)) {
          throw new RequestRefusedError("a confirmation from outside the tunnel");
        }
        return enrollments.confirm(body, from);
      default:
        throw new RequestRefusedError("no such request");
    }
  };
}
