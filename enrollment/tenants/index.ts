/* What the Pulumi program and the library need of enrollment. A tenant that does without never loads it. */
export { type EnrolledHost, reportedNode, verifyEnrolledHost } from "./enrolled-host";
export { requireWindow } from "./require-window";
export { type Invitation, revokeServer, draftInvitation, mintInvitation } from "./membership";
export { type NodeIdentity, identityOfNode } from "./nodes";
