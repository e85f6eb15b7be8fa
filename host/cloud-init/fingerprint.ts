import { canonicalJson } from "../../audit/canonical";
import { sha256Hex } from "../../core/digest";
import type { ServerSpec } from "../../spec/types";
import type { BaselineInputs } from "./baseline";
import { ownPayload } from "./payload";
import { TEMPLATE_VERSION } from "./templates";

/** The sha256 of the base, the overlays and the inputs. */
export function fingerprintOf(inputs: BaselineInputs): string {
  return sha256Hex(canonicalJson([TEMPLATE_VERSION, ownPayload(inputs), overlayDigestOf(inputs.server)]));
}

/** Tells whether the user's overlay, which only first boot applies, is still the one that a server booted with. */
export function overlayDigestOf(server: ServerSpec): string {
  return sha256Hex(canonicalJson(server.cloudInit.overlay ?? {})).slice(0, 16);
}
