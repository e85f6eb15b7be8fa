import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { TenantStatus } from "../../views";
import { api, tenantPath } from "../data/api";
import { useAction } from "../data/hooks";
import { Failed, Notice } from "../parts/states";

interface Props {
  tenant: TenantStatus;
  onChange: () => void;
}

function DestroyDialog({ tenant, onChange, onClose }: Props & { onClose: () => void }): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const [typed, setTyped] = useState("");
  const isUnderWay = tenant.job?.action === "destroy";
  const [backsUp, setBacksUp] = useState(!isUnderWay);
  const { run, isBusy, error } = useAction();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const isConfirmed = typed.trim() === tenant.slug;
  const close = (): void => dialog.current?.close();
  function onSubmit(event: Event): void {
    event.preventDefault();
    const path = tenantPath(tenant.slug, backsUp ? "" : "?backup=false");
    if (isConfirmed) run(() => api(path, { method: "DELETE" }).then(close).then(onChange));
  }
  return (
    <dialog
      ref={dialog}
      class="card padded"
      aria-labelledby="destroy-title"
      aria-describedby="destroy-loss"
      onClose={onClose}
    >
      <form class="stack" onSubmit={onSubmit}>
        <h2 id="destroy-title">
          Destroy <bdi>{tenant.name}</bdi>?
        </h2>
        <p id="destroy-loss">
          Its servers, their disks and its DNS records are deleted for good.{" "}
          {backsUp ? "It is backed up first, and kept for as long as that fails." : "No backup is made first."} No
          subscription is cancelled. The audit trail stays.
        </p>
        <Failed title="Not destroyed" error={error} />
        {tenant.protect ? (
          <Notice tone="warn" title="This tenant is protected">
            <p>
              First send its spec with <code>"protect": false</code> to <code>PUT /tenants/{tenant.slug}</code>, and let
              that run end.
            </p>
          </Notice>
        ) : (
          <div class="field">
            <label for="confirmation">
              Type <code>{tenant.slug}</code> to confirm
            </label>
            <input
              id="confirmation"
              autocomplete="off"
              autocapitalize="off"
              spellcheck={false}
              value={typed}
              onInput={({ currentTarget }) => setTyped(currentTarget.value)}
            />
          </div>
        )}
        {!tenant.protect && !isUnderWay && (
          <div class="field for-checkbox">
            <label for="backup">Back it up first</label>
            <input
              id="backup"
              type="checkbox"
              checked={backsUp}
              onChange={({ currentTarget }) => setBacksUp(currentTarget.checked)}
            />
          </div>
        )}
        <div class="actions last">
          <button type="button" onClick={close}>
            Cancel
          </button>
          <button class="primary danger" disabled={!isConfirmed} aria-disabled={!isConfirmed || isBusy}>
            {backsUp ? "Destroy tenant" : "Destroy with no backup"}
          </button>
        </div>
      </form>
    </dialog>
  );
}

/** The title's row, with what can be done to the tenant as it is now. */
export function Actions({ tenant, onChange, children }: Props & { children: ComponentChildren }): VNode {
  const { slug, status, job, error } = tenant;
  const [isAsking, setAsking] = useState(false);
  const retry = useAction();
  const isWaiting = job?.state === "waiting" || job?.state === "retrying";
  const canRetry = isWaiting || (!job && error !== null && status !== "DESTROYED");
  const isGoing = job?.action === "destroy";
  const canDestroy = status !== "DESTROYED" && (!isGoing || (job.backup && error !== null));
  function onDone(): void {
    onChange();
    // The button that had the focus is about to go.
    document.querySelector("h1")?.focus();
  }
  const onRetry = (): void => retry.run(() => api(tenantPath(slug, "/retry"), { method: "POST" }).then(onDone));
  return (
    <>
      <div class="title">
        {children}
        <div class="actions">
          {canRetry && (
            <button class="primary" aria-disabled={retry.isBusy} onClick={onRetry}>
              {isWaiting ? "Retry now" : "Retry"}
            </button>
          )}
          {canDestroy && (
            <button class="danger" onClick={() => setAsking(true)}>
              {isGoing ? "Destroy with no backup…" : "Destroy…"}
            </button>
          )}
        </div>
      </div>
      <Failed title="Not retried" error={canRetry ? retry.error : undefined} />
      {isAsking && <DestroyDialog tenant={tenant} onChange={onDone} onClose={() => setAsking(false)} />}
    </>
  );
}
