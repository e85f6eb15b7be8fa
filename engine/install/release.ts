import { ENGINE_VERSION } from "./programs";

export interface Archive {
  url: string;
  algorithm: "sha256" | "sha512";
  digest: string;
  /** The folder in it that holds the programs. */
  programs: string;
}

/** By file name, so that raising the version without its digests downloads nothing. */
const DIGESTS: Record<string, string> = {
  // SHA-256, from pulumi/homebrew-tap, commit 7dd5dff.
  "pulumi-v3.248.0-darwin-arm64.tar.gz": "1c42c8e4c504c12e8cdce42a638ff47a4786afbaebf2f381563bb01f2fadbe48",
  "pulumi-v3.248.0-darwin-x64.tar.gz": "c0ddbbdf20dcee54b5c542106956fedb0c61b9b11f103a6e2a6d4df4bb64bc5a",
  "pulumi-v3.248.0-linux-arm64.tar.gz": "c0287edf11cac0f0f77378b17b843ef6cb7f39252c9fcc1d2ba62145d6d96d58",
  "pulumi-v3.248.0-linux-x64.tar.gz": "a13732d8921f99d70b9ae270d79c3b575bb37707fce7486e64fef333afc11ae0",
  // SHA-512, from ScoopInstaller/Main, commit 89cd2e1, which copies the release's SHA512SUMS.
  "pulumi-v3.248.0-windows-x64.zip":
    "cff9a82a3c8e5ecc9bcd45b4ab5f99ace2cb7ef206e804c5114cd717e56a6855746e9e8deff977970381a79df28e3f0c4a70abdab4d2b0feabe8f668dca70e1e",
};

/** The engine's archive for a platform as Node.js names it, such as `linux-x64`, if its digest is pinned. */
export function releaseArchive(platform: string): Archive | undefined {
  const isWindows = platform.startsWith("win32-");
  const file = `pulumi-v${ENGINE_VERSION}-${platform.replace("win32", "windows")}.${isWindows ? "zip" : "tar.gz"}`;
  const digest = DIGESTS[file];
  if (!digest) return undefined;
  return {
    url: `https://github.com/pulumi/pulumi/releases/download/v${ENGINE_VERSION}/${file}`,
    algorithm: isWindows ? "sha512" : "sha256",
    digest,
    programs: isWindows ? "pulumi/bin" : "pulumi",
  };
}
