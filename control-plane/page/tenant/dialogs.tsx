/** The changes to a tenant that are asked about first. */
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { TenantStatus } from "../../views";
import { ApiError, api, post, request, tenantPath } from "../data/api";
import { Confirm } from "../parts/confirm";
import { BAD_DATE, BAD_DATE_ADVICE, Field } from "../parts/field";
import { Notice } from "../parts/states";

export interface DialogProps {
  tenant: TenantStatus;
  onDone: () => void;
  onClose: () => void;
}

function titleOf(verb: string, { name }: TenantStatus): VNode {
  return (
    <>
      {verb} <bdi>{name}</bdi>?
    </>
  );
}

export function DestroyDialog({ tenant, ...props }: DialogProps): VNode {
  const isUnderWay = tenant.job?.action === "destroy";
  const [backsUp, setBacksUp] = useState(!isUnderWay);
  const backup = backsUp ? "It is backed up first, and kept for as long as that fails." : "No backup is made first.";
  return (
    <Confirm
      {...props}
      title={titleOf("Destroy", tenant)}
      text={`Its servers, their disks and its DNS records are deleted for good. ${backup} No subscription is cancelled. The audit trail stays.`}
      verb={backsUp ? "Destroy tenant" : "Destroy with no backup"}
      refusal="Not destroyed"
      word={tenant.slug}
      isBlocked={tenant.protect}
      work={() => request(tenantPath(tenant.slug, backsUp ? "" : "?backup=false"), { method: "DELETE" })}
    >
      {tenant.protect && (
        <Notice tone="warn" title="This tenant is protected">
          <p>First edit it to clear its protection, and let that run end.</p>
        </Notice>
      )}
      {!tenant.protect && !isUnderWay && (
        <Field
          field={{ path: "backup", label: "Back it up first", kind: "checkbox" }}
          value={backsUp ? "on" : ""}
          onChange={(value) => setBacksUp(value !== "")}
        />
      )}
    </Confirm>
  );
}

export function HoldDialog({ tenant, ...props }: DialogProps): VNode {
  const [reason, setReason] = useState("");
  const [day, setDay] = useState("");
  async function hold(): Promise<void> {
    if (day === BAD_DATE) throw new ApiError(422, `The last day ${BAD_DATE_ADVICE}`);
    const body = JSON.stringify({ reason: reason.trim(), until: day ? `${day}T23:59:59Z` : undefined });
    await api(tenantPath(tenant.slug, "/hold"), { method: "PUT", body });
  }
  return (
    <Confirm
      {...props}
      title={titleOf("Hold", tenant)}
      text="Rollouts leave it out, as during a live event. It can still be edited."
      verb="Hold tenant"
      refusal="Not held"
      isBlocked={reason.trim() === ""}
      work={hold}
    >
      <Field field={{ path: "reason", label: "Reason", isRequired: true }} value={reason} onChange={setReason} />
      <Field
        field={{
          path: "until",
          label: "Last day",
          kind: "date",
          hint: "In UTC. With none, it is held until released.",
        }}
        value={day}
        onChange={setDay}
      />
    </Confirm>
  );
}

function asking(verb: string, route: string, refusal: string, text: string): (props: DialogProps) => VNode {
  return ({ tenant, ...props }) => (
    <Confirm
      {...{ ...props, text, refusal }}
      title={titleOf(verb, tenant)}
      verb={`${verb} tenant`}
      work={() => post(tenantPath(tenant.slug, `/${route}`))}
    />
  );
}

export const SuspendDialog = asking(
  "Suspend",
  "suspend",
  "Not suspended",
  "Its app is stopped, and visitors get a plain notice. Its data stays, and its servers are still billed.",
);
export const RebootDialog = asking(
  "Reboot",
  "reboot",
  "Not rebooted",
  "Its servers restart one after another. The site is away until they are back.",
);
export const RepairDialog = asking(
  "Repair",
  "repair",
  "Not repaired",
  "Every phase runs again, which undoes changes that were made by hand to what hiveforge sets up. Its data stays.",
);
export const AdoptDialog = asking(
  "Take over",
  "adopt",
  "Not taken over",
  "Nothing runs now. From then on this service can change it, and tears it down when it expires.",
);
