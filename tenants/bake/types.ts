import type { Price } from "../../clouds/price";
import type { CloudName } from "../../spec/types";
import type { CommonOptions, Failure, Leftover } from "../types";

export interface BakeOptions extends CommonOptions {
  /** Where relative paths in the spec start from. @default the working folder */
  folder?: string;
}

/** A private image that `bake` made. */
export interface BakedImage {
  cloud: CloudName;
  /** The value for a server's `image`. */
  image: string;
  /** Where it was built. It can be used in the cloud's other regions too. Null if the cloud does not say. */
  region: string | null;
  /** The image that it was baked from. Null if someone has edited its description. */
  base: string | null;
  description: string;
  ready: boolean;
  /** In ISO 8601. */
  createdAt: string;
  gigabytes: number;
  /** Until it is deleted. Null if the cloud's price could not be had. */
  monthlyPrice: Price | null;
}

export interface BakeResult {
  /** With the labels of the servers that each is for. After a failure, those that were finished before it. */
  images: (BakedImage & { servers: string[] })[];
  error: Failure | null;
  /** What was made for a builder and could not be deleted. */
  leftovers: Leftover[];
  warnings: string[];
}
