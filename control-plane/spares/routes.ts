import type { App } from "../http/schemas";
import type { Plane } from "../plane";
import { knownSpares } from "./store";
import { spareList } from "./views";

export function spareRoutes(app: App, { db }: Plane): void {
  const schema = { summary: "List the spare servers, and what they cost", response: { 200: spareList } };
  app.get("/spares", { schema }, () => knownSpares(db));
}
