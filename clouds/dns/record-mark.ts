/** Tags need a paid plan, so a mark in a record's comment says whose it is. An operator may write around it. */

const MARK = /\bhiveforge tenant ([0-9a-f]+)\b(?: of installation (\w+))?/;
const MAX_COMMENT = { free: 100, paid: 500 };

export function ownerComment(tenantId: string, installation: string): string {
  return `hiveforge tenant ${tenantId}${installation ? ` of installation ${installation}` : ""}`;
}

export function ownerOf({ comment }: { comment?: string | null }): { tenantId?: string; installation?: string } {
  const [, tenantId, installation] = MARK.exec(comment ?? "") ?? [];
  return { tenantId, installation };
}

export function isOnlyMark(comment: string | null | undefined): boolean {
  return typeof comment === "string" && MARK.exec(comment)?.[0] === comment;
}

/** Adds the mark to an operator's comment, unless it would not fit. The stack still knows such a record by its id. */
export function withMark(comment: string, mark: string): string {
  const marked = MARK.test(comment) ? comment.replace(MARK, mark) : `${comment} ${mark}`.trim();
  const room = comment.length > MAX_COMMENT.free ? MAX_COMMENT.paid : MAX_COMMENT.free;
  return marked.length <= room ? marked : comment;
}
