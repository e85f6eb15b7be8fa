import { it } from "vitest";
import { describeLab } from "../support/lab";
import { followsItsOrganisation } from "./guest-support";

describeLab("a member on Debian 13", () => {
  it("follows a new CA and revocations, as a server, a guard and a preboot", () => followsItsOrganisation("trixie"));
});
