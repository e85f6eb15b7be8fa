import type { App } from "../http/schemas";
import type { Plane } from "../plane";

export function inspectRoutes(_app: App, _plane: Plane): void {}
