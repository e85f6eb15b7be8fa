import type { Context } from "../../protocol/types";
import { clientOf, setting, type Client } from "../client";

export function api({ config, timeout }: Pick<Context, "config"> & Partial<Context>): Client {
  return clientOf({
    url: `${setting(config, "url", "LINODE_URL").replace(/\/$/, "")}/${config.apiVersion || process.env.LINODE_API_VERSION || "v4"}`,
    token: setting(config, "token", "LINODE_TOKEN"),
    signal: timeout,
    retries: (status, body) => ([408, 429, 503].includes(status) || body.includes("Linode busy.") ? 1000 : 0),
    describe(status, body) {
      const { errors } = JSON.parse(body) as { errors: { field?: string; reason: string }[] };
      return `[${status}] ${errors.map(({ field, reason }) => (field ? `[${field}] ${reason}` : reason)).join("; ")}`;
    },
  });
}
