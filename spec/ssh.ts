import { isIPv4, isIPv6, SocketAddress } from "node:net";
import { isMapping, refuse, withoutUndefined } from "../core/data";
import { boolean, hostName, matching, password, port, text } from "./fields";
import { hostKeyIn, isKeyText, privateKeyIn } from "./keys";
import { type Keys, maskable, type Reader } from "./reader";
import type { ExistingServerSpec } from "./types";

export type SshDraft = Partial<ExistingServerSpec["ssh"]>;

const host = text.transform((value) => {
  const bare = value.replace(/^\[(.*)\]$/, "$1");
  if (isIPv4(bare)) return bare;
  // An IPv6 address has many spellings, and two servers at one address must be seen as such.
  if (isIPv6(bare) && !bare.includes("%")) return new SocketAddress({ address: bare, family: "ipv6" }).address;
  return (
    hostName(value) ?? refuse("must be an IP address or a host name alone. The user and port have their own keys.")
  );
});

const user = matching(
  text,
  /^[A-Za-z_][\w.-]{0,31}$/,
  'a login name such as root: up to 32 letters, digits, "_", "." or "-"',
);

export function sshKeys(reader: Reader, isNode = false): Keys<SshDraft & { privateKeyPath: string }> {
  return {
    host,
    port: isNode ? port : port.default(22),
    user: user.default("root"),
    privateKey: maskable(text.transform(privateKeyIn)),
    privateKeyPath: text.transform((value) =>
      isKeyText(value) ? privateKeyIn(value) : reader.readFile(value, privateKeyIn),
    ),
    password,
    hostKey: text.transform(hostKeyIn),
    upgrade: boolean.default(false),
  };
}

/** How to reach a server that exists. For a node, whose record says where it is, every key is optional. */
export function readSsh(input: unknown, path: string, reader: Reader, isNode: boolean): SshDraft {
  const ssh = reader.section(sshKeys(reader, isNode), input, path);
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
