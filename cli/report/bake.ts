import { BAKE_LOG } from "../../spec/slug";
import type { BakeResult, BakedImage } from "../../tenants/bake/types";
import { money } from "../../tenants/preview/wording";
import { type Line, type Span, bold, count, cyan, dim, listing, mark, section } from "../output/text";
import { failureLines, leftoverLines } from "./tenant";

function costOf({ gigabytes, monthlyPrice }: BakedImage): string {
  return `${gigabytes.toFixed(2)} GB, ${monthlyPrice ? `${money([monthlyPrice])} a month` : "at a price that is not known"}`;
}

function usageLines(image: BakeResult["images"][number], lab: string): Line[] {
  const { cloud, servers } = image;
  const noun = servers.length > 1 ? "servers" : "server";
  return [
    "",
    [`In the spec, give the ${noun} `, bold(servers.join(", ")), ` on ${cloud} this line:`],
    "",
    ["    ", cyan(`image: ${JSON.stringify(image.image)}`)],
    "",
    [`It is billed for ${costOf(image)}, until `, cyan(`hiveforge bake --delete ${image.image}${lab}`)],
  ];
}

export function bakeLines(result: BakeResult, isLab: boolean): Line[] {
  const { images, error, leftovers } = result;
  const lab = isLab ? " --lab" : "";
  const outcome = error ? "The bake failed" : `Baked ${count(images.length, "image")}`;
  const isClean = leftovers.length === 0;
  const next: Span[][] = [];
  const suggest = (what: string, words: string): number => next.push([what, cyan(`hiveforge ${words}${lab}`)]);
  if (leftovers.some(({ kind }) => kind !== "image")) suggest("Delete the builder", "sweep --yes");
  if (leftovers.some(({ kind }) => kind === "image")) suggest("Find the image", "bake --list");
  if (error) suggest("Read every command", `audit show ${BAKE_LOG}`);
  const caution = dim("That is for new tenants: a server that exists would be replaced, disk and all.");
  return [
    "",
    [mark(!error && isClean), outcome, isClean ? ". No builder is left." : ", and could not clear up."],
    ...failureLines(error),
    ...leftoverLines(result),
    ...images.flatMap((image) => usageLines(image, lab)),
    ...(images.length > 0 ? ["", caution] : []),
    ...section(bold("Next"), next),
  ];
}

export function imageLines(images: readonly BakedImage[]): Line[] {
  const rows = images.map((each) => [
    ...[each.cloud, bold(each.image), each.region ?? "", each.createdAt.slice(0, 10)],
    ...[each.ready ? costOf(each) : "not ready", each.description],
  ]);
  return listing(["CLOUD", "IMAGE", "REGION", "MADE", "COST", "ABOUT"], rows, "No baked images.");
}

export function deletedLines({ cloud, image }: BakedImage): Line[] {
  const effect = "Its servers go on running, but no new one can be made from it.";
  return [[mark(true), "Deleted ", bold(image), ` on ${cloud}. ${effect}`]];
}
