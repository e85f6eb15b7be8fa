import { expect, it } from "vitest";
import { statusPathIn } from "../../host/domain-records";

it("asks a server at its id's path, and one of release 0.6.0 where that answers", () => {
  expect([{ domainStatusId: "0f" }, { domainStatusId: "a b\r\n" }, {}].map(statusPathIn)).toEqual([
    "/.well-known/hiveforge-domain/0f",
    "/.well-known/hiveforge-domain/a%20b%0D%0A",
    "/.well-known/hiveforge-domain",
  ]);
});
