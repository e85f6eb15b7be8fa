import { pause, poll } from "../core/retry";
import type { CloudServerSpec } from "../spec/types";
import { type ApiClient, mayHaveWorked } from "./http";
import type { Price } from "./price";

/** A short-lived server that only SSH can reach. */
export interface BuilderRequest extends Pick<CloudServerSpec, "region" | "plan" | "image"> {
  /** Marks all that is made for it as a tenant's id would, so that `owned` finds it. */
  id: string;
  /** Marks it for `tagged` too. */
  installation?: string;
  label: string;
  /** Root's. */
  publicKey: string;
  userData: string;
}

export interface Builder {
  id: string;
  ipv4: string;
}

export interface CaptureRequest {
  /** The id of the builder's request. */
  bakeId: string;
  region: string;
  label: string;
  description: string;
}

/** An image that carries the mark of a bake. */
export interface CloudImage {
  /** As a spec names it. */
  image: string;
  bakeId: string;
  description: string;
  /** Where it is stored, or else was built. Null if the cloud does not say. */
  region: string | null;
  ready: boolean;
  /** In ISO 8601. */
  createdAt: string;
  /** What is billed. 0 until it is ready. */
  gigabytes: number;
}

/** What `bake` needs from a cloud. */
export interface Images {
  /** Whether an image of this cloud may have this id. */
  idPattern: RegExp;
  /** The rights that the token lacks for baking, beyond those that a tenant needs. */
  checkToken(client: ApiClient): Promise<string[]>;
  /** An image fits the plans that have its builder's architecture and no smaller a disk. */
  hardwareOf(client: ApiClient, plan: string): Promise<{ architecture: string; disk: number }>;
  createBuilder(client: ApiClient, request: BuilderRequest): Promise<Builder>;
  /** Shuts the builder down and makes a private image of its disk. Resolves once that is ready. */
  capture(client: ApiClient, builder: Builder, request: CaptureRequest): Promise<CloudImage>;
  /** Every image in the account that carries the mark of a bake. */
  list(client: ApiClient): Promise<CloudImage[]>;
  remove(client: ApiClient, image: string): Promise<void>;
  /** For a gigabyte. */
  monthlyRate(client: ApiClient): Promise<Price>;
}

export const SHUTDOWN_MINUTES = 10;
export const CAPTURE_MINUTES = 60;
const CREATE_ATTEMPTS = 3;

/** A create that got no clear answer may have taken effect, so it is looked for before it is sent again. */
export async function createOnce<Made>(
  create: () => Promise<Made>,
  find: () => Promise<Made | undefined>,
): Promise<Made> {
  const tryOnce = async (attempt: number): Promise<{ made: Made } | undefined> => {
    try {
      return { made: await create() };
    } catch (error) {
      // A later attempt is refused if an earlier one has taken the name after all.
      if (!mayHaveWorked(error) && attempt === 1) throw error;
      await pause(attempt * 500);
      const made = await find();
      if (made === undefined && (!mayHaveWorked(error) || attempt === CREATE_ATTEMPTS)) throw error;
      return made === undefined ? undefined : { made };
    }
  };
  // Not `retry`, which would send the create again after a `find` that failed.
  return ((await poll(tryOnce, { delayMs: 0 })) as { made: Made }).made;
}
