import { z } from "zod";
import { found, type Routes } from "../api";
import { describeImage, IMAGES } from "./catalog";
import { labels, list, parse, refusal } from "./conventions";
import { machineOf, snapshotOf, type Project, type Server, type Snapshot } from "./project";

const MAX_SNAPSHOTS = 30;

const creation = z.object({
  type: z.literal("snapshot").default("snapshot"),
  description: z.string().default(""),
  labels: labels.default({}),
});

async function fill(project: Project, image: Snapshot, server: Server): Promise<void> {
  try {
    const megabytes = await project.machines.snapshot(machineOf(server), snapshotOf(image));
    Object.assign(image, { status: "available", image_size: megabytes / 1024 });
  } catch (error) {
    project.snapshots.delete(image.id);
    throw error;
  }
  if (!project.snapshots.has(image.id)) await project.machines.removeSnapshot(snapshotOf(image));
}

export function imageRoutes(project: Project): Routes {
  const all = (architecture = "x86"): (Snapshot | ReturnType<typeof describeImage>)[] => [
    ...IMAGES.map((image) => describeImage(image, architecture)),
    ...project.snapshots.values(),
  ];
  const get = (id: string): object =>
    found(
      all().find((image) => image.id === Number(id)),
      "image not found",
    );
  return {
    "GET /images": (call) => {
      const isListed = (image: object): boolean =>
        !Reflect.get(image, "deprecated") || call.query.get("include_deprecated") === "true";
      return list(call, "images", all(call.query.get("architecture") ?? undefined).filter(isListed));
    },
    "GET /images/(\\d+)": (_, id) => ({ body: { image: get(id) } }),
    "POST /servers/*/actions/create_image": ({ body }, id) => {
      const server = found(project.servers.get(Number(id)), "server not found");
      if (project.snapshots.size >= MAX_SNAPSHOTS)
        throw refusal(403, "resource_limit_exceeded", "image limit exceeded");
      const image: Snapshot = {
        ...project.identity(),
        ...parse(creation, body),
        name: null,
        status: "creating",
        architecture: server.server_type.architecture,
        disk_size: server.primary_disk_size,
        image_size: null,
        created_from: { id: server.id, name: server.name },
      };
      project.snapshots.set(image.id, image);
      project.suites.set(image, project.suites.get(server));
      const action = project.start("create_image", () => fill(project, image, server));
      return { status: 201, body: { image: { ...image }, action } };
    },
    "DELETE /images/(\\d+)": async (_, id) => {
      get(id);
      const image = project.snapshots.get(Number(id));
      if (!image) throw refusal(403, "forbidden", "only snapshots and backups can be deleted");
      project.snapshots.delete(image.id);
      if (image.status === "available") await project.machines.removeSnapshot(snapshotOf(image));
      return { status: 204 };
    },
  };
}
