import type { Command } from "commander";
import { join } from "node:path";
import { replaceFile } from "../../core/files";
import { homeOf, privateFolder } from "../../core/home";
import type { AddedPeerResult } from "../../tenants/vpn";
import { readTenant, changeTenant } from "../call-library";
import { mustEnterLab, rerunInLab } from "../in-lab";
import { EXIT, type Invocation } from "../invocation";
import { aboutTenant } from "../options";
import { listing } from "../output/text";
import { FINISH_WITH_UP, reportAmendment } from "../report/amendment";

interface AddFlags {
  out?: string;
  publicKey?: string;
}

export function define(command: Command, invocation: Invocation): void {
  const subcommand = (name: string, description: string): Command =>
    aboutTenant(command.command(name)).description(description);
  const where =
    <Args extends unknown[]>(act: (...args: Args) => Promise<void>) =>
    (...args: Args) =>
      mustEnterLab(invocation) ? rerunInLab(invocation) : act(...args);

  command.description("Manage the peers of a tenant's WireGuard VPN.");
  subcommand("add", "Add a peer, and print its configuration and QR code. Its private key is kept nowhere else.")
    .argument("<name>", "the device or its owner, such as laptop-1")
    .option("--out <file>", "write the configuration to a new, private file instead of printing it")
    .option("--public-key <key>", "the key of a client that has a key pair of its own")
    .action(where((slug: string, name: string, flags: AddFlags) => add(invocation, slug, name, flags)));
  subcommand("remove", "Cut a peer off.")
    .argument("<name>", "the peer's name")
    .action(where((slug: string, name: string) => remove(invocation, slug, name)));
  subcommand("list", "List the peers, and where each came from.").action(
    where((slug: string) => list(invocation, slug)),
  );
}

async function add(invocation: Invocation, slug: string, name: string, { out, publicKey }: AddFlags): Promise<void> {
  const { addVpnPeer } = await import("../../tenants/vpn/index.js");
  const afterwards = "If `hiveforge vpn list` shows the peer, remove it and add it again.";
  const result = await changeTenant(invocation, slug, afterwards, (options) =>
    addVpnPeer(slug, name, { out, publicKey, ...options }),
  );
  const { peer, config, configPath, qrCode } = result;
  reportAmendment(invocation, result, `${peer.name} is a peer of ${slug}, at ${peer.address}.`);
  if (configPath) invocation.err.line(`Its configuration is in ${configPath}`);
  if (config && !invocation.json) invocation.out.write(config + (qrCode ? asComment(invocation, qrCode) : ""));
  await invocation.out.flush();
  if (invocation.out.closed) saveUnprinted(invocation, result);
}

/** As a comment, so that all that is printed is a valid configuration. A light terminal would show it inverted. */
function asComment({ out, env }: Invocation, qrCode: string): string {
  const [on, off] = out.isTerminal && !env.NO_COLOR ? ["\x1b[97;40m", "\x1b[0m"] : ["", ""];
  return `\n${qrCode.replace(/^.+$/gm, (line) => `# ${on}${line}${off}`)}\n`;
}

/** Saves a configuration that could not be printed. The peer has been added, and only this process has its key. */
function saveUnprinted(invocation: Invocation, { slug, peer, config }: AddedPeerResult): void {
  if (!config) return;
  const path = join(privateFolder(homeOf(invocation.env), "vpn", slug), `${peer.name}.conf`);
  replaceFile(path, config);
  invocation.err.warn(`The configuration could not be printed, so it is in ${path}. Move it to the peer.`);
  invocation.exitCode = EXIT.failed;
}

async function remove(invocation: Invocation, slug: string, name: string): Promise<void> {
  const { removeVpnPeer } = await import("../../tenants/vpn/index.js");
  const result = await changeTenant(invocation, slug, FINISH_WITH_UP, (options) => removeVpnPeer(slug, name, options));
  reportAmendment(invocation, result, `${result.peer.name} is no longer a peer of ${slug}.`);
}

async function list(invocation: Invocation, slug: string): Promise<void> {
  const { listVpnPeers } = await import("../../tenants/vpn/index.js");
  const peers = await readTenant(invocation, slug, (options) => listVpnPeers(slug, options));
  const rows = peers.map(({ name, address, source, publicKey }) => [name, address, source, publicKey]);
  invocation.report(peers, listing(["NAME", "ADDRESS", "SOURCE", "PUBLIC KEY"], rows, `${slug} has no VPN peers.`));
}
