import { openAnchoredLog } from "../../audit/anchored-log";
import { AuditError } from "../../audit/errors";
import type { Anchor, AuditRecord } from "../../audit/records";
import { dynamicType } from "../../components/resource-names";
import { throwIfAborted } from "../../core/errors";
import { asExport } from "../../engine/storage/decode";
import type { PassphraseChange } from "../../engine/storage/passphrase-change";
import { readStored, storedStacks } from "./stacks";
import type { RekeyContext } from "./types";

interface AcceptedSpec {
  outline?: { slug: string };
  anchor?: Anchor;
}

/** Without `TenantState`, which would load Pulumi's SDK into the control plane's service. */
function acceptedSpecsIn(text: string): AcceptedSpec[] {
  const resources = asExport(text)?.deployment.resources ?? [];
  return resources.filter(({ type }) => type === dynamicType("Charter")).map(({ outputs }) => outputs ?? {});
}

async function recordOnce(
  context: RekeyContext,
  change: PassphraseChange,
  slug: string,
  anchor?: Anchor,
): Promise<void> {
  const log = await openAnchoredLog(slug, anchor, context.env, { database: context.database, createKey: false });
  const isTheRecord = (record: AuditRecord): boolean => record.operation === "rekey" && record.change === change.id;
  const found = await log.findLast((record) => isTheRecord(record) || record.ts < change.at);
  // With no record from before it, the tenant is younger than the change.
  if (found ? isTheRecord(found) : change.state === "done") return;
  await log.append({ kind: "operation", operation: "rekey", event: "finished", status: "ok", change: change.id });
}

/** Records the change in the log of each tenant whose stack has the new salt. */
export async function recordChange(context: RekeyContext, change: PassphraseChange): Promise<void> {
  const { objects, signal, warn } = context;
  for (const { key } of await storedStacks(objects)) {
    throwIfAborted(signal);
    const file = await readStored(objects, key);
    for (const { outline, anchor } of file.salt === change.salt ? acceptedSpecsIn(file.toString()) : []) {
      if (!outline) continue;
      await recordOnce(context, change, outline.slug, anchor).catch((error: unknown) => {
        // One damaged log must not keep the old passphrase in use for everyone's history.
        if (!(error instanceof AuditError) || error.problem === "unwritable") throw error;
        warn(
          `The log of ${outline.slug} does not record the change. ${error.message} Then run \`hiveforge rekey --finish\`.`,
        );
      });
    }
  }
}
