import { BAKE_LOG } from "../../spec/slug";
import type { BakeResult, BakedImage } from "../../tenants/bake/types";
import { money } from "../../tenants/preview/wording";
import { type Line, type Span, bold, count, cyan, dim, green, red, table } from "../output/text";
import { failureLines, leftoverLines } from "./tenant";

function costOf({ gigabytes, monthlyPrice }: BakedImage): string {
  return `${gigabytes.toFixed(2)} GB, ${monthlyPrice ? `${money([monthlyPrice])} a month` : "at a price that is not known"}`;
}

function usageLines(image: BakeResult["images"][number], lab: string): Line[] {
  const { cloud, servers } = image;
  return [
    "",
    [
      `In the spec, give the ${servers.length > 1 ? "servers" : "server"} `,
      bold(servers.join(", ")),
      ` on ${cloud} this line:`,
    ],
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
  const next: Span[][] = [
    ...(leftovers.some(({ kind }) => kind !== "image")
      ? [["Delete the builder", cyan(`hiveforge sweep --yes${lab}`)]]
      : []),
    ...(leftovers.some(({ kind }) => kind === "image")
      ? [["Find the image", cyan(`hiveforge bake --list${lab}`)]]
      : []),
    ...(error ? [["Read every command", cyan(`hiveforge audit show ${BAKE_LOG}${lab}`)]] : []),
  ];
  return [
    "",
    [
      !error && isClean ? green("✓ ") : red("✗ "),
      outcome,
      isClean ? ". No builder is left." : ", and could not clear up.",
    ],
    ...failureLines(error),
    ...leftoverLines(result),
    ...images.flatMap((image) => usageLines(image, lab)),
    ...(images.length > 0
      ? ["", dim("That is for new tenants: a server that exists would be replaced, disk and all.")]
      : []),
    ...(next.length > 0 ? ["", bold("Next"), ...table(next)] : []),
  ];
}

export function imageLines(images: readonly BakedImage[]): Line[] {
  if (images.length === 0) return ["No baked images."];
  const rows = images.map((each) => [
    ...[each.cloud, bold(each.image), each.region ?? "", each.createdAt.slice(0, 10)],
    ...[each.ready ? costOf(each) : "not ready", each.description],
  ]);
  return table([["CLOUD", "IMAGE", "REGION", "MADE", "COST", "ABOUT"].map(dim), ...rows], "");
}

export function deletedLines({ cloud, image }: BakedImage): Line[] {
  return [
    [
      green("✓ "),
      "Deleted ",
      bold(image),
      ` on ${cloud}. Its servers go on running, but no new one can be made from it.`,
    ],
  ];
}
