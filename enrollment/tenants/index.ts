/* What the Pulumi program and the library need of enrollment. A tenant that does without never loads it. */
export { type EnrolledHost, reportedNode, verifyEnrolledHost } from "./arrival";
export { requireWindow } from "./gate";
export { type Invitation, dismiss, draftInvitation, mintInvitation } from "./membership";
export { type NodeIdentity, identityOfNode } from "./nodes";
