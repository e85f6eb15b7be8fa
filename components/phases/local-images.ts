import { createReadStream } from "node:fs";
import type { Duplex } from "node:stream";
import { InputError, messageOf } from "../../core/errors";
import { start } from "../../core/process";
import { findImagesPhase, loadImagePhase } from "../../host/phases/release";
import type { StepResult } from "../../host/report";
import type { Phase } from "../../host/steps";
import { idOfLocalImage, isArchive } from "../../spec/app-images";
import type { LocalImage } from "../../spec/types";
import type { Login } from "../../ssh/client";
import { factsOf, runPhase } from "../../ssh/run-phase";
import { streamPhase } from "../../ssh/stream-phase";

/** Records a helper script's steps, and throws if one failed. */
type Settle = (script: Phase, steps: StepResult[]) => Promise<StepResult[]>;

function requireUnchanged({ source, id }: LocalImage): void {
  try {
    if (idOfLocalImage(source, process.env) === id) return;
  } catch (error) {
    const cause = error instanceof InputError ? error.problems[0]?.message : messageOf(error);
    throw new Error(`The server lacks an image of app.localImages, and so does this machine: ${cause}`, {
      cause: error,
    });
  }
  throw new Error(
    `The server lacks the image that ${source} was, and that has changed since. Run \`up\` with the tenant's file.`,
  );
}

function send({ source }: LocalImage, server: Duplex): void {
  server.resume();
  const saving = isArchive(source)
    ? undefined
    : start(["docker", "save", source], { stdio: ["ignore", "pipe", "ignore"] });
  // A part of an archive makes the server's Docker fail, and it says so.
  (saving?.process.stdout ?? createReadStream(source)).on("error", () => server.end()).pipe(server);
  server.on("close", () => saving?.kill());
}

/** Gives a server those of `app.localImages` that it lacks. A Command cannot, as all its input is stored in the stack. */
export async function sendLocalImages(login: Login, images: readonly LocalImage[], settle: Settle): Promise<void> {
  const finding = findImagesPhase(images);
  const present = factsOf(await settle(finding, await runPhase(login, finding)));
  for (const image of images.filter(({ id }) => !present[id])) {
    requireUnchanged(image);
    const loading = loadImagePhase(image);
    await settle(loading, await streamPhase(login, loading, (server) => send(image, server)));
  }
}
