import type { z } from "zod";
import type { Props } from "./values";

export interface Context {
  /** The resource's name in the program. */
  name: string;
  urn: string;
  /** The provider's configuration. */
  config: Props;
  /** Aborts when the operation's `customTimeouts` runs out. */
  timeout: AbortSignal;
  /** Aborts when the user interrupts the engine. */
  cancelled: AbortSignal;
  /** A status line is shown while the operation runs and is not kept. */
  log(kind: "status" | "warning" | "error", message: string): Promise<void>;
}

/** One kind of resource. Its functions see and return values with the secrets unwrapped. */
export interface ResourceType<Inputs = Props> {
  inputs: z.ZodType<Inputs>;
  /** Adds the defaults that the original writes into the inputs. Secrets are still wrapped here. */
  fill?(news: Props, olds: Props, name: string): Props;
  /** Defaults that the original shows among the outputs only. */
  implied?: Props;
  /**
   * Inputs that the original reads from the cloud after every operation, and compares with what it read. One that is left
   * out goes back to its default, unless it is also `computed` or its changes are ignored.
   */
  readBack?: string[];
  /** How long the original lets an update take without `customTimeouts`, in seconds. */
  updateSeconds?: number;
  /** Whether that limit holds whatever `customTimeouts` says. */
  ignoresTimeouts?: boolean;
  /** Whether a change at this path, under this top-level key, needs a new resource. */
  replaces(key: string, path: string): boolean;
  deletesBeforeReplacing?(inputs: Props): boolean;
  /** Whether making a value secret, or no longer so, counts as changing it. */
  secrecyIsChange?: boolean;
  /** Whether the engine is told to show a change against the old outputs, and not the old inputs. */
  diffsState?: boolean;
  /** The id that a preview of a create makes up, if it makes one up. */
  previewId?(name: string): string;
  /** Outputs that a preview of a create does not know. */
  computed: string[];
  /** Outputs that a preview of an update does not know. Secrets are still wrapped here. */
  recomputed?(state: Props, inputs: Props): string[];
  secrets?: string[];
  create(inputs: Inputs, context: Context): Promise<Created>;
  /** @returns The outputs that have changed. */
  update?(id: string, inputs: Inputs, state: Props, context: Context): Promise<Props>;
  /** @returns The outputs as they are now, or `undefined` if the resource is gone. */
  read?(id: string, state: Props, context: Context): Promise<Props | undefined>;
  remove?(id: string, state: Props, context: Context): Promise<void>;
}

export interface Created {
  id: string;
  outputs: Props;
}

/** Lets a resource's functions take their types from its schema. */
export function resourceType<Inputs>(type: ResourceType<Inputs>): ResourceType {
  return type as ResourceType;
}

export function onChangeOf(...keys: string[]): (key: string) => boolean {
  return (key) => keys.includes(key);
}

export interface Provider {
  resources: Record<string, ResourceType>;
  functions?: Record<string, (args: Props, context: Context) => Promise<Props>>;
  /** Throws if the configuration will not do. */
  configure?(config: Props): unknown;
}

/** The resource exists although its creation failed, and the engine has to record it. */
export class PartialFailure extends Error {
  constructor(
    message: string,
    readonly created: Created,
  ) {
    super(message);
  }
}
