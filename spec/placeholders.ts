/** Valid values that stand for those which are not known: Outputs, and the secrets that a preview does not have. */
import { keyPairFromSeed } from "../core/key-pair";

export const PLACEHOLDER = "placeholder-for-a-value-that-comes-later";

export const PLACEHOLDER_KEY = keyPairFromSeed(Buffer.alloc(32));

/** @param path Such as `servers[0].ssh.privateKey`. */
export function secretPlaceholder(path: string): string {
  return /\.ssh(\.jump)?\.privateKey$/.test(path) ? PLACEHOLDER_KEY.privateKey : PLACEHOLDER;
}

export function isPlaceholder(value: unknown): boolean {
  return value === PLACEHOLDER || value === PLACEHOLDER_KEY.privateKey;
}
