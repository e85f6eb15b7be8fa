import { InputError } from "../../core/errors";
import { type Endpoint, parseEndpoint } from "../endpoint";
import { NODE_NAME } from "../state/records";

export const GUARD_PORT = 7947;

/** A member's guard. With the node's name pinned, no other node can pass for it. */
export interface GuardAddress extends Endpoint {
  node: string;
}

/** Reads `NODE@HOST` or `NODE@HOST:PORT`. */
export function parseGuardAddress(text: string, setting: string): GuardAddress {
  const at = text.indexOf("@");
  const node = text.slice(0, Math.max(at, 0));
  if (NODE_NAME.test(node)) return { node, ...parseEndpoint(text.slice(at + 1), setting, GUARD_PORT) };
  const form = "NODE@HOST or NODE@HOST:PORT, where NODE is the member's name in `hiveforge enroll list`";
  throw InputError.at(setting, `${JSON.stringify(text)} is not ${form}.`);
}

/** The name in a node's certificate. */
export function tlsNameOf(node: string): string {
  return `${node}.node.hiveforge.invalid`;
}
