import type { Files } from "../shards/archive";
import type { Organisation } from "./record";

/** The names of a release's files. */
export const CONTENTS = {
  /** One script that needs nothing but Node.js. */
  gateway: "gateway.cjs",
  /** The version of hiveforge that it was made from. */
  version: "version",
  caKey: "ca.key",
  /** The CA's cross-certificates, newest first. The first CA has none. */
  caChain: "ca.chain",
  images: "images",
} as const;

/** The CA of a release, all in PEM. */
export function issuerIn(
  files: Files,
  { caCertificate }: Organisation,
): { certificate: string; key: string; chain: string } {
  const text = (name: string): string => files.get(name)?.toString() ?? "";
  return { certificate: caCertificate, key: text(CONTENTS.caKey), chain: text(CONTENTS.caChain) };
}
