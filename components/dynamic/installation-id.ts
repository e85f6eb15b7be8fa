import { messageOf } from "../../core/errors";
import { canBeInstallation, createInstallation, currentInstallations } from "../../engine/installation-id";
import type { Handler } from "./handler";

/**
 * The installation whose tag the tenant's cloud resources carry, or "" for none. It changes only when the stack has
 * moved to another backend. A backend that cannot be asked stops no run: what has no tag is merely never swept.
 */
export const installation: Handler<object, { tag: string }> = {
  async isStale({ tag }) {
    const known = canBeInstallation(process.env) ? await currentInstallations().catch(() => undefined) : undefined;
    return known !== undefined && !known.includes(tag);
  },

  async derive() {
    const { env } = process;
    try {
      if (!canBeInstallation(env)) return { tag: "" };
      return { tag: (await currentInstallations())[0] ?? (await createInstallation(env)) };
    } catch (error) {
      console.warn(`This tenant gets no tag of its installation, so sweep will not see it. ${messageOf(error)}`);
      return { tag: "" };
    }
  },
};
