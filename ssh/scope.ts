/** What the logins of one call of the library share: the caller's agent, and the connections that are kept open. */
import { AsyncLocalStorage } from "node:async_hooks";
import type { Client } from "ssh2";
import type { Environment } from "../core/home";

export interface LoginScope {
  env: Environment;
  /** Tells the operator to touch a security key. */
  note(message: string): void;
  kept: Map<string, Promise<Client>>;
}

const scopes = new AsyncLocalStorage<LoginScope>();

/** The Pulumi program's, which lasts as long as its process. */
export const processScope: LoginScope = { env: process.env, note: () => undefined, kept: new Map() };

export function loginScope(): LoginScope {
  return scopes.getStore() ?? processScope;
}

export async function withLoginScope<T>({ env, note }: Omit<LoginScope, "kept">, work: () => Promise<T>): Promise<T> {
  const kept: LoginScope["kept"] = new Map();
  try {
    return await scopes.run({ env, note, kept }, work);
  } finally {
    for (const opening of kept.values()) opening.then((client) => client.end()).catch(() => undefined);
  }
}
