import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Environment } from "../../core/home";
import { startClouds } from "../clouds";
import { Faults } from "../clouds/faults";
import { Resolver } from "../dns/resolver";
import { serveDns } from "../dns/server";
import { Zones } from "../dns/zones";
import { Fleet } from "../guests/fleet";
import { guestImage } from "../guests/image";
import { serveAptCache, type Uplink } from "../mirrors/apt";
import { unpackTools } from "../mirrors/bootstrap";
import { builtImages, publicRegistries, realImages } from "../mirrors/images";
import { AUTHORITATIVE, CA_RESOLVER, HUB, PEER, RESOLVER } from "../network/addresses";
import { prepareForCommands } from "../network/enter";
import { Firewall } from "../network/firewall";
import { namespaceOf, plugIn, setUpHub } from "../network/namespaces";
import { pathsOf, type LabPaths } from "../paths";
import { downloadsAllowed, type Archives } from "../system/packages";
import { makeCertificates } from "../tls/certificates";
import { serveFront } from "../tls/front";
import { directoryOf, FIRST_CA, SECOND_CA, startPebble } from "../tls/pebble";
import type { LabState, Part, Say } from "../types";
import { controlsOf } from "./controls";
import { serveControls } from "./socket";

const PARTS: Part[] = [
  { name: "servers", kind: "real", detail: "Debian with systemd, cloud-init and sshd, in containers on this kernel" },
  { name: "apt mirror", kind: "real", detail: "a cache of Debian's archive" },
  { name: "certificate authority", kind: "stand-in", detail: "two Pebbles, which speak ACME and validate for real" },
  { name: "DNS", kind: "stand-in", detail: "an authoritative server for .test zones, and a resolver" },
  { name: "cloud APIs", kind: "stand-in", detail: "Linode, Hetzner and Cloudflare" },
];

/** Starts all that the lab serves, in this process's own network and mount namespaces. */
export async function startServices(env: Environment, archives: Archives, uplink: Uplink, say: Say): Promise<LabState> {
  const paths = pathsOf(env);
  await setUpHub();
  const firewall = await new Firewall().start();
  const peer = await plugIn(PEER);
  prepareForCommands(paths);

  const faults = new Faults();
  const zones = new Zones();
  const resolver = new Resolver(zones);
  await serveDns(AUTHORITATIVE, "authoritative", zones, faults);
  await serveDns(RESOLVER, "recursive", resolver, faults);
  await serveDns(CA_RESOLVER, "recursive", new Resolver(zones, 0), faults);
  await serveAptCache(join(paths.cache, "apt"), archives, uplink);

  const fleet = new Fleet(paths, firewall);
  const clouds = await startClouds({ host: HUB, machines: fleet, names: zones, faults });

  const startHttps = async (): Promise<Part[]> => {
    const [tools, real] = await Promise.all([
      unpackTools(paths.cache),
      downloadsAllowed(env) ? realImages(paths.cache, uplink) : undefined,
    ]);
    const [images] = await Promise.all([real ?? builtImages(paths.cache, tools), startCa(tools, paths)]);
    const registries = publicRegistries(images, faults);
    await serveFront(paths, faults, { cloudflareUrl: clouds.env.CLOUDFLARE_BASE_URL, registries });
    return images.parts;
  };
  // The release that new tenants get. The other is built when a server first asks for it.
  const [imageParts] = await Promise.all([startHttps(), guestImage("trixie", paths.cache, say)]);

  await serveControls(paths.run, controlsOf({ faults, fleet, firewall, zones, resolver }));
  return {
    namespaces: { hub: namespaceOf(process.pid), peer: peer.namespace },
    env: {
      ...clouds.env,
      HIVEFORGE_ACME_DIRECTORY: directoryOf(FIRST_CA),
      HIVEFORGE_LAB_FALLBACK_DIRECTORY: directoryOf(SECOND_CA),
      HIVEFORGE_LAB_FALLBACK_KEY_ID: SECOND_CA.binding.keyId,
      HIVEFORGE_LAB_FALLBACK_HMAC_KEY: SECOND_CA.binding.hmacKey,
    },
    parts: [...PARTS, ...imageParts],
  };
}

async function startCa(tools: string, paths: LabPaths): Promise<void> {
  await makeCertificates(paths);
  const issuingRoots = await Promise.all([FIRST_CA, SECOND_CA].map((ca) => startPebble(ca, tools, paths)));
  writeFileSync(paths.trustedCa, readFileSync(paths.authority.certificate, "utf8") + issuingRoots.join(""));
}
