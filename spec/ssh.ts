import { isAbsent, isMapping, withoutUndefined } from "../core/data";
import { port } from "./fields";
import type { Reader, Section } from "./reader";
import { JUMP, SSH } from "./schema";
import { asLoginKey } from "./ssh-keys";
import type { ExistingServerSpec } from "./types";

export type SshDraft = Partial<ExistingServerSpec["ssh"]>;

const KEYS = ["privateKey", "privateKeyPath", "agentKey"] as const;
type KeySection = Section<Pick<typeof SSH, (typeof KEYS)[number]>>;

/** A section's values, with the key of `privateKeyPath` under the name that it goes by. */
function withOneKey<Values extends KeySection["values"]>(
  section: Pick<KeySection, "has" | "report"> & { values: Values },
): Omit<Values, "privateKeyPath"> {
  const [first, ...others] = KEYS.filter(section.has);
  for (const key of others) section.report(key, `cannot be given with ${first}. Keep one.`);
  const { privateKeyPath, ...values } = section.values;
  return withoutUndefined({ ...values, ...(privateKeyPath && asLoginKey(privateKeyPath)) });
}

/** How to reach a server that exists. For a node, whose record says where it is, every key is optional. */
export function readSsh(input: unknown, path: string, reader: Reader, isNode: boolean): SshDraft {
  const ssh = reader.section({ ...SSH, port: { schema: isNode ? port : SSH.port.schema } }, input, path);
  if (!isNode) ssh.require("host", "Give the server's IP address or host name.");
  else if (ssh.has("hostKey")) ssh.report("hostKey", "cannot be given for a node, which its record pins. Remove it.");
  const hasKey = KEYS.some(ssh.has);
  if (!isNode && isMapping(input) && !hasKey && !ssh.has("password")) {
    reader.report(path, "needs a way to log in. Set privateKeyPath, agentKey or password, or pass --ssh-key.");
  }
  const jump = isAbsent(ssh.values.jump) ? undefined : reader.section(JUMP, ssh.values.jump, `${path}.jump`);
  if (jump && isMapping(ssh.values.jump) && !hasKey && !KEYS.some(jump.has)) {
    reader.report(jump.path, "needs a key to log in with. Set its privateKeyPath or agentKey.");
  }
  return withoutUndefined({ ...withOneKey(ssh), jump: jump && withOneKey(jump) }) as SshDraft;
}
