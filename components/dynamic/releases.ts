/** The releases that a stack remembers. They are stored with `Healthy`, so only a run that passed adds one. */
import { isDeepStrictEqual } from "node:util";
import type { StepResult } from "../../host/report";
import type { AppSpec, TenantSpec } from "../../spec/types";
import { factsOf } from "../../ssh/run-phase";

const LISTED = 10;
/** A server keeps the images of as many. */
const RESTORABLE = 3;

export interface StoredRelease {
  /** From 1. */
  number: number;
  /** When it was healthy, in ISO 8601, and who ran it. Neither is known of one that hiveforge 0.3 or earlier made. */
  at?: string;
  actor?: string;
  /** By service, each image's name and digest. */
  images: Record<string, string>;
  /** Only for those that a rollback can return to. */
  app?: AppSpec;
}

/** The images that a services phase reported. */
export function imagesIn(steps: readonly StepResult[]): Record<string, string> {
  const facts = Object.entries(factsOf(steps)).filter(([name]) => name.startsWith("image:"));
  return Object.fromEntries(facts.map(([name, image]) => [name.slice("image:".length), image]));
}

const appOf = (specJson: string): AppSpec => (JSON.parse(specJson) as TenantSpec).app;

/** Newest first. A stack that has stored none has one: the app that was healthy last. */
export function releasesIn(healthy: { spec: string; releases?: string } | undefined): StoredRelease[] {
  if (healthy?.releases) return JSON.parse(healthy.releases) as StoredRelease[];
  return healthy ? [{ number: 1, images: {}, app: appOf(healthy.spec) }] : [];
}

/** With a new release first, unless the app and its images are those of the last. */
export function withRelease(
  earlier: readonly StoredRelease[],
  specJson: string,
  made: Required<Pick<StoredRelease, "at" | "actor" | "images">>,
): StoredRelease[] {
  const [[last, ...rest], app] = [earlier, appOf(specJson)];
  // Neither the path that is probed nor a login changes what runs.
  const running = (each?: AppSpec): object => ({ ...each, healthPath: undefined, registries: undefined });
  const hasSameImages = [{}, made.images].some((images) => isDeepStrictEqual(last?.images, images));
  if (last && hasSameImages && isDeepStrictEqual(running(last.app), running(app))) {
    return [{ ...last, images: made.images, app }, ...rest];
  }
  const all = [{ number: (last?.number ?? 0) + 1, ...made, app }, ...earlier].slice(0, LISTED);
  return all.map((release, index) => (index < RESTORABLE ? release : { ...release, app: undefined }));
}
