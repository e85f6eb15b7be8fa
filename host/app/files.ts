/** The files that travel with the app's compose file, as a server gets them. */
import { posix } from "node:path";
import { Secret } from "../../core/secret";
import { bytesOf, filesAt, isExecutable, isWithin, textOf } from "../../spec/compose/app-files";
import { shownFile } from "../../spec/compose/file-secrets";
import { referencesOf } from "../../spec/compose/mounts";
import { serverKeyOf, travelling } from "../../spec/compose/server-form";
import { hasCompose, resolve } from "../../spec/compose/variables";
import { PATHS } from "../paths";
import type { ServerPlan } from "../plan";
import type { HostFile } from "../steps";

/**
 * Each is secret, so no script holds it and no server prints how it differs. A container's user may read it: on the
 * server it is the app's folder that keeps others out.
 */
export function appFiles({ spec: { app } }: Pick<ServerPlan, "spec">): HostFile[] {
  const { files } = app;
  if (!hasCompose(app) || !files) return [];
  const references = referencesOf(resolve(app));
  const travels = travelling(app, references);
  return Object.entries(files)
    .filter(([key]) => travels.some((each) => isWithin(key, each.key)))
    .map(([key, file]) => {
      const text = textOf(file);
      return {
        path: posix.join(PATHS.app, serverKeyOf(key, travels)),
        mode: isExecutable(file) ? "0755" : "0644",
        content: new Secret(text ?? bytesOf(file).toString("base64"), shownFile(files, key, references)),
        ...(text === undefined && { encoding: "base64" as const }),
      };
    });
}

/** The data folders that Docker would not make by itself: those of a mount in the long syntax, and a volume's `device`. */
export function appFolders({ spec: { app } }: Pick<ServerPlan, "spec">): string[] {
  if (!hasCompose(app) || !app.files) return [];
  const references = referencesOf(resolve(app));
  const travels = travelling(app, references);
  const empty = references.filter(({ key, mustExist }) => mustExist && filesAt(app.files, key).length === 0);
  return [...new Set(empty.map(({ key }) => posix.join(PATHS.app, serverKeyOf(key, travels))))];
}
