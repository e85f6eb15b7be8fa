/**
 * The token lasts as long as the tab. A new tab gets it from one that is open, and signing out ends it in all.
 * A tab that is at another address hears no message, so each sign-in also has a random mark in local storage, which is
 * no secret. A token whose mark is gone is dropped.
 */
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { store, stored } from "./storage";
import { Value } from "./value";

type SignedOut = { token: null; why?: "left" | "refused" };
export type Login = { token: string; mark: string } | SignedOut;

const [token, mark] = [stored("sessionStorage", "token"), stored("sessionStorage", "mark")];
export const login = new Value<Login>(token ? { token, mark: `${mark}` } : { token: null });
login.watch((next) => {
  store("sessionStorage", "token", next.token);
  store("sessionStorage", "mark", next.token === null ? null : next.mark);
});

const tabs = new BroadcastChannel("hiveforge-token");
tabs.onmessage = ({ data }: MessageEvent<Login | "ask">) => {
  if (data !== "ask") login.set(data);
  else if (login.current.token) tabs.postMessage(login.current);
};

function catchUp(): void {
  const { current } = login;
  if (current.token !== null && current.mark !== stored("localStorage", "mark")) {
    login.set({ token: null, why: "left" });
  }
  if (login.current.token === null) tabs.postMessage("ask");
}
catchUp();
addEventListener("pageshow", ({ persisted }) => persisted && catchUp());

export function changeLogin(to: { token: string } | SignedOut): void {
  const next = to.token === null ? to : { ...to, mark: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  store("localStorage", "mark", next.token === null ? null : next.mark);
  login.set(next);
  tabs.postMessage(next);
}

/** False for a read-only token, which is shown nothing that it would be refused. */
export const CanChange = createContext(false);
export const useCanChange = (): boolean => useContext(CanChange);
