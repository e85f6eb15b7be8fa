import { rmSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { InputError, hasCode, messageOf } from "../../core/errors";
import { holderOf, hostOf } from "../../spec/hostnames";
import type { ServerSpec, TenantSpec } from "../../spec/types";
import { BusyError } from "../../state/tenant-lock";
import { Operation } from "../shared/audited-operation";
import { withSession, withTenantLock } from "../shared/session";
import { setAddedPeers } from "../stack/edits";
import { type ListedPeer, addedPeers, givenSpec, peersOf, placeAmong, readPeer } from "../stack/vpn-peers";
import type { CommonOptions, TenantResult } from "../types";
import { amend, openForAmending } from "../up/amend";
import { clientConfig, newVpnKeys, qrCodeOf } from "./client-config";
import { storedVpnKey, vpnKeyAfter } from "./server-keys";

export interface AddPeerOptions extends CommonOptions {
  /** For a client that has a key pair of its own. @default a new pair, made here */
  publicKey?: string;
  /** A new file for the configuration, readable by its owner alone. It is written before anything is changed. */
  out?: string;
}

export interface PeerResult extends TenantResult {
  peer: ListedPeer;
}

export interface AddedPeerResult extends PeerResult {
  /** Unless it went to a file. With a key that was made here, this is the only copy. */
  config?: string;
  /** The configuration as a QR code, if it is here and has its private key. */
  qrCode?: string;
  configPath?: string;
}

function vpnServer(spec: TenantSpec): ServerSpec {
  const server = holderOf(spec, "vpn");
  if (server) return server;
  throw InputError.at("tenant", `${spec.slug} runs no VPN. Give it a server of the role vpn, edge or all-in-one.`);
}

function serverKeyOf({ state }: Operation, server: ServerSpec): string {
  const key = storedVpnKey(state, server);
  if (key) return key;
  throw InputError.at("tenant", `The VPN's key is not known. Run \`hiveforge up --repair\` with the spec first.`);
}

function writeNewFile(path: string, text: string): void {
  try {
    writeFileSync(path, text, { mode: 0o600, flag: "wx", flush: true });
  } catch (error) {
    if (hasCode(error, "EEXIST")) throw InputError.at("--out", `${path} exists, and may hold a key. Name a new file.`);
    if (hasCode(error, "ENOSPC", "EDQUOT")) rmSync(path, { force: true });
    throw InputError.at("--out", `${path} cannot be written (${messageOf(error)}). No peer was added.`);
  }
}

/**
 * Adds a peer that stays through every later `up`. Its private key reaches neither the server, the stack nor the log.
 * A run that fails resolves with the configuration too, which works once the next `up` has finished.
 */
export async function addVpnPeer(slug: string, name: string, options: AddPeerOptions = {}): Promise<AddedPeerResult> {
  const { publicKey, privateKey } =
    options.publicKey === undefined ? newVpnKeys() : { publicKey: options.publicKey, privateKey: undefined };
  const wanted = readPeer(name, publicKey);
  const configPath = options.out === undefined ? undefined : resolve(options.out);
  return withTenantLock(slug, "vpn add", options, async (session) => {
    const { operation, stack } = await openForAmending("vpn", session, slug);
    const { spec, state } = operation;
    const server = vpnServer(spec);
    const peer = placeAmong(wanted, peersOf(spec, state));
    const serverKey = serverKeyOf(operation, server);
    const config = clientConfig({ privateKey, address: peer.address, host: hostOf(spec, server, "vpn"), serverKey });
    const result = await amend(operation, stack, {
      details: { action: "add", peer },
      prepare: () => configPath && writeNewFile(configPath, config),
      change: (editor) => setAddedPeers(editor, state, [...addedPeers(state), peer]),
    }).catch((error: unknown) => {
      // Plain Pulumi had the stack, so the file is for a peer that was never added.
      if (error instanceof BusyError && configPath) rmSync(configPath, { force: true });
      throw error;
    });

    const vpnPublicKey = vpnKeyAfter(result, server) ?? serverKey;
    if (vpnPublicKey !== serverKey) {
      result.warnings.push(`The VPN's key has changed. Set PublicKey to ${vpnPublicKey} in this and every client.`);
    }
    const delivery = configPath ? { configPath } : { config, qrCode: privateKey && qrCodeOf(config) };
    return { ...result, peer: { ...peer, source: "added" }, ...delivery };
  });
}

/** Cuts a peer off. One whose `source` is the spec comes back with the next `up` from a spec that lists it. */
export function removeVpnPeer(slug: string, name: string, options: CommonOptions = {}): Promise<PeerResult> {
  return withTenantLock(slug, "vpn remove", options, async (session) => {
    const { operation, stack } = await openForAmending("vpn", session, slug);
    const { spec, state } = operation;
    const peer = peersOf(spec, state).find((each) => each.name.toLowerCase() === name.trim().toLowerCase());
    if (!peer) throw InputError.at("name", `${slug} has no such peer. \`hiveforge vpn list ${slug}\` shows them.`);
    const stays = (other: { name: string }): boolean => other.name !== peer.name;
    const result = await amend(operation, stack, {
      details: { action: "remove", peer },
      peers: givenSpec(spec, state).vpn.peers.filter(stays),
      change: (editor) => setAddedPeers(editor, state, addedPeers(state).filter(stays)),
    });
    if (peer.source === "spec") {
      result.warnings.push(
        `The tenant's file lists ${peer.name}, so the next \`up\` from it brings the peer back. Take it out of vpn.peers.`,
      );
    }
    return { ...result, peer };
  });
}

/** The peers as the stack has them. It asks no server. */
export function listVpnPeers(slug: string, options: CommonOptions = {}): Promise<ListedPeer[]> {
  return withSession(options, async (session) => {
    const operation = await Operation.open("vpn", session, slug);
    await operation.record({ action: "list" });
    return peersOf(operation.spec, operation.state);
  });
}
