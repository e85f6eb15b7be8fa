import type { VNode } from "preact";
import type { Failure, Job, TenantStatus } from "../../views";
import { counted, jobText } from "../format";
import { Ago } from "../parts/facts";
import { Output } from "../parts/output";
import { Notice } from "../parts/states";

function JobNotice({ job }: { job: Job }): VNode {
  return (
    <Notice tone={job.state === "running" ? "busy" : job.state === "queued" ? "quiet" : "warn"} title={jobText(job)}>
      <p>
        {job.state === "queued" && "It starts when a worker is free. "}
        {job.state === "running" && job.worker && `Its worker is ${job.worker}. `}
        {job.backup && "Nothing is deleted until it has been backed up. "}
        {job.failures > 0 && `It has failed ${counted(job.failures, "time")}. `}
        {job.retryAt && (
          <>
            The next try is due <Ago time={job.retryAt} />.
          </>
        )}
      </p>
    </Notice>
  );
}

function FailureNotice({ failure, isWaiting }: { failure: Failure; isWaiting: boolean }): VNode {
  const { server, phase, step, command, output, message } = failure;
  const place = [server, phase, step].filter(Boolean).join(" › ");
  const title = isWaiting ? "What it is waiting for" : place ? `Failed at ${place}` : "The last run failed";
  return (
    <Notice tone={isWaiting ? "warn" : "bad"} title={title}>
      <p>{message}</p>
      {command && <Output label="Command" text={command} />}
      {output && <Output label="Output" text={output} isLog />}
    </Notice>
  );
}

/** What the operator must look at, the costliest first. */
export function Troubles({ tenant: { leftovers, job, error, warnings } }: { tenant: TenantStatus }): VNode {
  return (
    <>
      {leftovers.length > 0 && (
        <Notice tone="bad" title={`${counted(leftovers.length, "leftover")} may still be billed`}>
          <ul>
            {leftovers.map(({ cloud, kind, id, label }) => (
              <li key={`${cloud} ${kind} ${id}`}>
                {cloud} {kind} <code>{label}</code>, id <code>{id}</code>
              </li>
            ))}
          </ul>
          <p>Whatever a retry does not remove, delete in the cloud's own console.</p>
        </Notice>
      )}
      {job && <JobNotice job={job} />}
      {error && <FailureNotice failure={error} isWaiting={job?.state === "waiting"} />}
      {warnings.length > 0 && (
        <Notice tone="warn" title={counted(warnings.length, "warning")}>
          <ul>
            {warnings.map((warning) => (
              <li key={warning}>{warning}</li>
            ))}
          </ul>
        </Notice>
      )}
    </>
  );
}
