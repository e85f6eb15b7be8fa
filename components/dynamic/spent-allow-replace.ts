/* Under plain Pulumi `hiveforge:allowReplace` stays in the stack's config, so each of its labels is good for one edit. */
import { isDeepStrictEqual } from "node:util";
import type { Problem } from "../../core/errors";
import { type TenantPlacement, lostDisks } from "../../spec/placement";

export interface Permissions {
  allowReplace: string[];
  /** The labels that earlier edits have used since `allowReplace` last changed. */
  spent?: string[];
  /** Those that this edit uses. */
  used?: string[];
}

type Edit = Permissions & { outline: TenantPlacement };

export function carryPermissions(accepted: Edit, proposed: Edit): Required<Permissions> {
  const { allowReplace } = proposed;
  // Release 0.1.0 did not note what it used.
  const { spent = [], used = accepted.allowReplace } = accepted;
  return {
    allowReplace,
    spent: isDeepStrictEqual(accepted.allowReplace, allowReplace) ? [...new Set([...spent, ...used])] : [],
    used: lostDisks(accepted.outline, proposed.outline).map(({ label }) => label),
  };
}

export function spentProblems({ allowReplace, spent = [], used = [] }: Permissions): Problem[] {
  return used
    .filter((label) => spent.includes(label) && allowReplace.includes(label))
    .map((label) => ({
      path: `servers[${label}]`,
      message: `This edit would destroy the server's disk, and hiveforge:allowReplace is left over from an earlier one. If you mean it again, give that key a new value, such as "${allowReplace.join(" ")} again".`,
    }));
}
