import { isMapping, withoutUndefined } from "../core/data";
import { port } from "./fields";
import type { Reader } from "./reader";
import { SSH } from "./schema";
import type { ExistingServerSpec } from "./types";

export type SshDraft = Partial<ExistingServerSpec["ssh"]>;

/** How to reach a server that exists. For a node, whose record says where it is, every key is optional. */
export function readSsh(input: unknown, path: string, reader: Reader, isNode: boolean): SshDraft {
  const ssh = reader.section({ ...SSH, port: { schema: isNode ? port : SSH.port.schema } }, input, path);
  if (!isNode) ssh.require("host", "Give the server's IP address or host name.");
  else if (ssh.has("hostKey")) ssh.report("hostKey", "cannot be given for a node, which its record pins. Remove it.");
  if (ssh.has("privateKey") && ssh.has("privateKeyPath")) {
    ssh.report("privateKeyPath", "cannot be given with privateKey. Keep one.");
  }
  if (!isNode && isMapping(input) && !ssh.has("privateKey") && !ssh.has("privateKeyPath") && !ssh.has("password")) {
    reader.report(path, "needs a way to log in. Set privateKeyPath or password, or pass --ssh-key.");
  }
  const { privateKeyPath, ...values } = ssh.values;
  return withoutUndefined({ ...values, privateKey: values.privateKey ?? privateKeyPath });
}
