import { servedImages } from "../boot/served";
import { ListPublisher } from "../trust/publisher";
import { certificateFor } from "../trust/renewals";
import type { GatewayConfig } from "./contract";
import { type EnrollmentParts, Enrollments } from "./enrollments";
import { ImageDownloads, nodeBearing } from "./images";
import { RequestRefusedError, formatMessage, parseChallenge } from "./message";
import type { ServerOptions } from "./server";
import { gatewayAddress } from "./tunnel";

/** @param agent The script to serve. */
export function router(parts: EnrollmentParts, config: GatewayConfig, agent: string): ServerOptions["answer"] {
  const { store, proofs, tunnel } = parts;
  const { folder } = store;
  const prefix = config.tunnel === false ? undefined : tunnel.prefix;
  const enrollments = new Enrollments(parts);
  const images = new ImageDownloads(config.images ? servedImages(config.images) : undefined, store);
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
      case "POST /v1/certificate":
        return certificateFor(folder, nodeBearing(folder, authorization), body);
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
