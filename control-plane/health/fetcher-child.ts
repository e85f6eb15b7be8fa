// The process that fetches sites inside the lab.
import { fetchSite } from "../../tenants/check/site";
import type { FromFetcher, ToFetcher } from "./fetcher";

process.on("message", ({ id, site }: ToFetcher) => {
  void fetchSite(site).then((fetched) => process.send?.({ id, fetched } satisfies FromFetcher));
});
