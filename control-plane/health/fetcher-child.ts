// The process that fetches sites inside the lab.
import { fetchSite } from "../../tenants/check/site";
import { TlsSessions } from "../../tenants/check/tls-sessions";
import type { FromFetcher, ToFetcher } from "./fetcher";

const sessions = new TlsSessions();

process.on("message", ({ id, site }: ToFetcher) => {
  void fetchSite(site, { sessions }).then((fetched) => process.send?.({ id, fetched } satisfies FromFetcher));
});
