import { randomBytes } from "node:crypto";
import { isIP } from "node:net";
import { CLOUD_RESOURCES } from "../../components/clouds";
import { ID_TYPE, PASSWORD_TYPE, dynamicType } from "../../components/resource-names";
import { PLACEHOLDER_PUBLIC_KEY } from "../../components/tenant-args";
import type { MockedResource } from "../../engine/sdk-internals";

export const MOCK_HOST_KEY = PLACEHOLDER_PUBLIC_KEY.split(" ", 2).join(" ");

/** From the ranges that are reserved for documentation. */
function addresses(serial: number): { ipv4: string; ipv6: string } {
  return { ipv4: `192.0.2.${(serial % 254) + 1}`, ipv6: `2001:db8::${serial.toString(16)}` };
}

/** What the clouds and the providers would add to a resource's inputs. */
export function mockOutputs({ type, inputs }: MockedResource, serial: number): Record<string, unknown> {
  const anchor = { keyId: "", seq: 0, sig: "" };
  const cloud = Object.values(CLOUD_RESOURCES).find(({ types }) => types.instance === type);
  switch (type) {
    case PASSWORD_TYPE:
      return { result: randomBytes(inputs.length).toString("hex").slice(0, inputs.length) };
    case ID_TYPE:
      return { hex: randomBytes(inputs.byteLength).toString("hex") };
    case dynamicType("Charter"):
      return { revision: 1, anchor, run: "", at: 0 };
    case dynamicType("Installation"):
      return { tag: "" };
    case dynamicType("AuditEntry"):
      return { anchor };
    case dynamicType("SshPorts"):
      return { ports: [inputs.port] };
    case dynamicType("JumpHost"):
      return { pinnedKey: inputs.hostKey ?? MOCK_HOST_KEY };
    case dynamicType("Contact"):
      return {
        host: inputs.host ?? addresses(serial).ipv4,
        address: inputs.publicAddress ?? (isIP(inputs.host ?? "") ? inputs.host : addresses(serial).ipv4),
        pinnedKey: inputs.hostKey ?? MOCK_HOST_KEY,
      };
    default:
      return cloud?.mockOutputs(addresses(serial)) ?? {};
  }
}

/** The program's only call is for its DNS zone. */
export function mockCall(): Record<string, unknown> {
  return { results: [{ id: "dry-run-zone" }] };
}
