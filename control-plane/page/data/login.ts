/** The token lasts as long as the tab. A new tab gets it from one that is open, and signing out ends it in all. */
import { Value } from "./value";

export type Login = { token: string } | { token: null; why?: "left" | "refused" };

const KEY = "hiveforge-token";

/** A browser may be set to refuse storage. The token then lasts until the next reload. */
function withStorage<T>(use: (storage: Storage) => T): T | null {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

export const login = new Value<Login>({ token: withStorage((storage) => storage.getItem(KEY)) });
login.watch(({ token }) => withStorage((storage) => (token ? storage.setItem(KEY, token) : storage.removeItem(KEY))));

const tabs = new BroadcastChannel(KEY);
tabs.onmessage = ({ data }: MessageEvent<Login | "ask">) => {
  if (data !== "ask") login.set(data);
  else if (login.current.token) tabs.postMessage(login.current);
};
if (!login.current.token) tabs.postMessage("ask");

export function changeLogin(next: Login): void {
  login.set(next);
  tabs.postMessage(next);
}
