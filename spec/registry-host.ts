import { refuse } from "../core/data";
import { hostName, word } from "./fields";

const DOCKER_HUB = /^(index|registry|registry-1|hub)\.docker\.(io|com)$/;

/** As an image's name begins. `docker login` also takes a URL, so people write one. */
export const registryHost = word.transform((value) => {
  const [, name = "", port = ""] = /^(?:https?:\/\/)?([^/:]+)(:\d{1,5})?(?:\/v[12])?\/?$/.exec(value) ?? [];
  if (!hostName(name) && !/^[\d.]+$/.test(name))
    refuse("must be a registry's host alone, such as ghcr.io, with no path.");
  return DOCKER_HUB.test(name) ? "docker.io" : name + port;
});
