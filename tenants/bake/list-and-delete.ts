import { CLOUDS, clientOf } from "../../clouds";
import type { CloudImage } from "../../clouds/images";
import { InputError } from "../../core/errors";
import type { CloudName } from "../../spec/types";
import { missingTokens } from "../shared/cloud-inventory";
import { type Session, withSession } from "../shared/session";
import type { CommonOptions } from "../types";
import { openBakeLog, recordEvent } from "./audit-log";
import { clearImages } from "./clean-up";
import { baseIn } from "./labels";
import { requireClient } from "./plan";
import type { BakedImage } from "./types";

const NAMES = Object.keys(CLOUDS) as CloudName[];

const rounded = (amount: number): number => Math.round(amount * 100) / 100;

/** A price that cannot be had is no error. */
export async function priced({ env, signal }: Session, cloud: CloudName, images: CloudImage[]): Promise<BakedImage[]> {
  if (images.length === 0) return [];
  const rate = await CLOUDS[cloud].images.monthlyRate(requireClient(cloud, env, signal)).catch(() => undefined);
  return images.map(({ image, region, description, ready, createdAt, gigabytes }) => ({
    ...{ cloud, image, region, base: baseIn(description), description, ready, createdAt },
    gigabytes: rounded(gigabytes),
    monthlyPrice: rate && ready ? { ...rate, amount: rounded(rate.amount * gigabytes) } : null,
  }));
}

async function imagesOn(session: Session, cloud: CloudName): Promise<BakedImage[]> {
  return priced(session, cloud, await CLOUDS[cloud].images.list(requireClient(cloud, session.env, session.signal)));
}

/**
 * Every baked image in the clouds that have a token, the oldest first.
 * @throws InputError if no cloud has one.
 */
export function listImages(options: CommonOptions = {}): Promise<BakedImage[]> {
  return withSession(options, async (session) => {
    const tokenless = missingTokens(NAMES, session.env).map(({ path }) => path);
    if (tokenless.length === NAMES.length) {
      throw InputError.at(tokenless.join(", "), "None is set, so no cloud can be asked. Set those of your clouds.");
    }
    for (const variable of tokenless) session.note(`${variable} is not set, so that cloud's images are not listed.`);
    const clouds = NAMES.filter((cloud) => clientOf(CLOUDS[cloud], session.env));
    const images = (await Promise.all(clouds.map((cloud) => imagesOn(session, cloud)))).flat();
    return images.sort((a, b) => Date.parse(a.createdAt) - Date.parse(b.createdAt));
  });
}

/**
 * Deletes a baked image, and confirms that in its cloud's listing. The servers that were made from it go on running.
 * @throws InputError if no bake made it.
 */
export function deleteImage(id: string, options: CommonOptions = {}): Promise<BakedImage> {
  return withSession(options, async (session) => {
    const cloud = NAMES.find((name) => CLOUDS[name].images.idPattern.test(id));
    const doomed = cloud && (await imagesOn(session, cloud)).find(({ image }) => image === id);
    if (!doomed) {
      const message = `${JSON.stringify(id)} is not an image that hiveforge baked, so it is left alone. \`hiveforge bake --list\` names those that are.`;
      throw InputError.at("image", message);
    }
    const log = await openBakeLog(session);
    await recordEvent(log, "deleting", { cloud, image: id });
    const leftovers = await clearImages(session, doomed.cloud, ({ image }) => image === id, id);
    await recordEvent(log, leftovers.length > 0 ? "failed" : "deleted", { cloud, image: id });
    if (leftovers.length === 0) return doomed;
    throw new Error([`${id} may still be there, and be billed.`, ...session.warnings].join(" "));
  });
}
