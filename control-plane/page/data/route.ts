/** Views are named in the URL's fragment, since the paths belong to the API. */
import { tenantPath, withQuery } from "./api";
import { Value } from "./value";

export interface Route {
  path: string[];
  query: URLSearchParams;
}

function decoded(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

function currentRoute(): Route {
  const [path = "", ...query] = location.hash.slice(1).split("?");
  return { path: path.split("/").filter(Boolean).map(decoded), query: new URLSearchParams(query.join("?")) };
}

export const route = new Value(currentRoute());
addEventListener("hashchange", () => route.set(currentRoute()));

export const linkTo = (path: string, query: Parameters<typeof withQuery>[1] = {}): string =>
  withQuery(`#/${path}`, query);
export const tenantLink = (slug: string, tab = ""): string => linkTo(tenantPath(slug, tab && `/${tab}`));

export const rolloutLink = (id: string): string => linkTo(`rollouts/${encodeURIComponent(id)}`);

export function go(link: string, how: "pushState" | "replaceState" = "pushState"): void {
  history[how](null, "", link);
  route.set(currentRoute());
}
