/** Stands in for the `linode` provider. Like the original, it fails to delete what is gone: a refresh must come first. */
import { serveProvider } from "../../protocol/provider";
import { api } from "./api";
import { firewall } from "./firewall";
import { instance } from "./instance";

serveProvider({
  configure: (config) => api({ config }),
  resources: { "linode:index/instance:Instance": instance, "linode:index/firewall:Firewall": firewall },
});
