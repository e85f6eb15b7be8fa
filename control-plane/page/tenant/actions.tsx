import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import type { TenantStatus } from "../../views";
import { type Request, request, tenantPath } from "../data/api";
import { useAction, useChange } from "../data/hooks";
import { useCanChange } from "../data/login";
import { tenantLink } from "../data/route";
import { Refused } from "../parts/states";
import { AdoptDialog, DestroyDialog, HoldDialog, RebootDialog, RepairDialog, SuspendDialog } from "./dialogs";

interface Props {
  tenant: TenantStatus;
  onChange: () => void;
  children: ComponentChildren;
}

const DIALOGS = {
  "Take over…": AdoptDialog,
  "Suspend…": SuspendDialog,
  "Hold…": HoldDialog,
  "Reboot…": RebootDialog,
  "Repair…": RepairDialog,
  "Destroy…": DestroyDialog,
  "Destroy with no backup…": DestroyDialog,
};
type Question = keyof typeof DIALOGS;

const isLeaving = ({ status, job }: TenantStatus): boolean => status === "DESTROYED" || job?.action === "destroy";

/** Whether it has servers that can be asked. */
export const isBuilt = ({ status, servers }: TenantStatus): boolean =>
  ["ACTIVE", "SUSPENDED"].includes(status) ||
  (["FAILED", "RUNNING", "PENDING"].includes(status) && servers.some(({ address }) => address));

function questionsFor(tenant: TenantStatus): Question[] {
  const { job, error, managed, suspended, hold } = tenant;
  if (isLeaving(tenant)) return job?.backup && error ? ["Destroy with no backup…"] : [];
  if (!managed) return ["Take over…"];
  const isIdle = isBuilt(tenant) && !job;
  const offered: (Question | false)[] = [
    isBuilt(tenant) && !suspended && job?.action !== "suspend" && "Suspend…",
    !hold && "Hold…",
    isIdle && "Reboot…",
    isIdle && "Repair…",
    "Destroy…",
  ];
  return offered.filter((question) => question !== false);
}

/** The title's row, with what can be done to the tenant as it is now. */
export function Actions({ tenant, onChange, children }: Props): VNode {
  const { slug, status, job, error, managed, suspended, hold } = tenant;
  const [asked, setAsked] = useState<Question>();
  const [refusal, setRefusal] = useState("");
  const action = useAction();
  const isWaiting = job?.state === "waiting" || job?.state === "retrying";
  const canRetry = managed && (isWaiting || (!job && error !== null && status !== "DESTROYED"));
  const canResume = managed && suspended && job?.action !== "resume" && !isLeaving(tenant);
  const questions = questionsFor(tenant);
  useChange(`${canRetry} ${!canResume} ${!hold}`, action.reset);
  // A dialog closes once what it asks is so, although its own answer may have been lost.
  useChange(questions.join(), () => asked && !questions.includes(asked) && setAsked(undefined));
  const Dialog = asked && DIALOGS[asked];

  function atOnce(label: string, refused: string, route: string, method: Request["method"] = "POST"): VNode {
    async function work(): Promise<void> {
      setRefusal(refused);
      await request(tenantPath(slug, route), { method }).finally(onChange);
      // The button that had the focus is about to go.
      document.querySelector("h1")?.focus();
    }
    const kind = method === "POST" ? "primary" : undefined;
    return (
      <button class={kind} aria-disabled={action.isBusy} onClick={() => action.run(work)}>
        {label}
      </button>
    );
  }
  return (
    <>
      <div class="title">
        {children}
        {useCanChange() && (
          <div class="actions">
            {canRetry && atOnce(isWaiting ? "Retry now" : "Retry", "Not retried", "/retry")}
            {canResume && atOnce("Resume", "Not resumed", "/resume")}
            {!isLeaving(tenant) && (
              <a class="button" href={tenantLink(slug, "edit")}>
                Edit
              </a>
            )}
            {hold && !isLeaving(tenant) && atOnce("Release hold", "Still held", "/hold", "DELETE")}
            {questions.map((label) => (
              <button
                key={label}
                class={DIALOGS[label] === DestroyDialog ? "danger" : undefined}
                onClick={() => setAsked(label)}
              >
                {label}
              </button>
            ))}
          </div>
        )}
      </div>
      <Refused title={refusal} error={action.error} />
      {Dialog && <Dialog tenant={tenant} onDone={onChange} onClose={() => setAsked(undefined)} />}
    </>
  );
}
