/* Watches a changed tenant's sites from outside. */
import { healthUrlsOf } from "../../spec/hostnames";
import type { TenantSpec } from "../../spec/types";
import { fetchSite } from "../check/site";

export const LOOK_EVERY_MS = 2_000;
/** A longer time between two looks, as when the watcher was stopped, was not watched. */
const LONGEST_GAP_MS = 30_000;
/** Three failed looks are a failure, unless ten good ones lie between two of them. An app that keeps crashing has fewer. */
const [MISS, LIMIT] = [10, 20];
/** With these the registry, or an app with access rules of its own, turns away a stranger. */
const REFUSALS = [401, 403];

export interface Sites {
  urls: string[];
  trustedCa?: string;
}

export interface Watch {
  leftMs: number;
  /** When it was last looked at, in milliseconds since 1970. */
  at: number;
  /** Rises with each failed look, and falls with each good one. */
  score: number;
}

export function sitesOf(spec: TenantSpec): Sites {
  return { urls: healthUrlsOf(spec).map(({ url }) => url), trustedCa: spec.tls.trustedCa };
}

/** Fetches each site once. Answers what is wrong, or null. */
export async function lookAt({ urls, trustedCa }: Sites): Promise<string | null> {
  const problemOf = async (url: string): Promise<string | undefined> => {
    const { origin, pathname, search } = new URL(url);
    const { status = 0, problem } = await fetchSite({ origin, path: pathname + search, ca: trustedCa });
    return status >= 400 && !REFUSALS.includes(status) ? `${url} answers ${status}.` : problem;
  };
  return (await Promise.all(urls.map(problemOf))).find((problem) => problem !== undefined) ?? null;
}

/** The same before a change. One lost answer must not excuse what the change then does. */
export async function lookBefore(sites: Sites): Promise<string | null> {
  return (await lookAt(sites)) && lookAt(sites);
}

export const newWatch = (seconds: number, now: number): Watch => ({ leftMs: seconds * 1000, at: now, score: 0 });

/** Counts a look. A watch passes only on a good one. */
export function countLook(watch: Watch, problem: string | null, now: number): "passed" | "failed" | undefined {
  watch.leftMs -= Math.min(now - watch.at, LONGEST_GAP_MS);
  watch.at = now;
  watch.score = problem ? watch.score + MISS : Math.max(watch.score - 1, 0);
  if (watch.score > LIMIT) return "failed";
  return !problem && watch.leftMs <= 0 ? "passed" : undefined;
}

export const isLookDue = ({ at, leftMs, score }: Watch, now: number): boolean =>
  now - at >= (score > 0 ? LOOK_EVERY_MS : Math.min(leftMs, LOOK_EVERY_MS));
