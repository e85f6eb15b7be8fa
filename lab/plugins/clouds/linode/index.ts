/** Stands in for the `linode` provider. Like the original, it fails to delete what is gone: a refresh must come first. */
import { serveProvider } from "../../protocol/provider";
import { likeFramework, likeSdkV2 } from "../bridge";
import { api } from "./api";
import { firewall } from "./firewall";
import { instance } from "./instance";

serveProvider({
  configure: (config) => api({ config }),
  resources: {
    "linode:index/instance:Instance": likeSdkV2("linode", instance),
    "linode:index/firewall:Firewall": likeFramework(firewall),
  },
});
