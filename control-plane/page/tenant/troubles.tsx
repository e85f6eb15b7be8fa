import type { VNode } from "preact";
import type { Failure, Job, TenantStatus } from "../../views";
import { inPageTerms } from "../data/page-terms";
import { counted, jobText } from "../format";
import { Ago, Day } from "../parts/facts";
import { Output } from "../parts/output";
import { Listed, Notice } from "../parts/states";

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
      <p>{inPageTerms(message)}</p>
      {command && <Output label="Command" text={command} />}
      {output && <Output label="Output" text={output} isLog />}
    </Notice>
  );
}

/** Why the tenant is not served or changed as the others are. */
function Standing({ tenant: { managed, suspended, hold, health, status } }: { tenant: TenantStatus }): VNode | null {
  if (status === "DESTROYED") return null;
  return (
    <>
      {health?.state === "down" && (
        <Notice tone="bad" title="Its site is down">
          <p>
            It went down <Ago time={health.since} />. {health.detail}
          </p>
        </Notice>
      )}
      {suspended && (
        <Notice
          tone="warn"
          title={suspended.by === "billing" ? "Suspended, as its subscription has ended" : "Suspended by an operator"}
        >
          <p>
            Since <Day time={suspended.since} />, visitors get a notice. Its data stays.
            {suspended.by === "billing" && " A payment resumes it."}
          </p>
        </Notice>
      )}
      {hold && (
        <Notice tone="quiet" title={`Held out of rollouts by ${hold.by}`}>
          <p>{hold.reason}</p>
          {hold.until && (
            <p>
              Until <Day time={hold.until} />.
            </p>
          )}
        </Notice>
      )}
      {!managed && (
        <Notice tone="quiet" title="Made with the command, or with Pulumi">
          <p>This service changes nothing of it until it is taken over.</p>
        </Notice>
      )}
    </>
  );
}

/** What the operator must look at, the costliest first. */
export function Troubles({ tenant }: { tenant: TenantStatus }): VNode {
  const { leftovers, job, error, warnings } = tenant;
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
      <Standing tenant={tenant} />
      {job && <JobNotice job={job} />}
      {error && <FailureNotice failure={error} isWaiting={job?.state === "waiting"} />}
      <Listed tone="warn" title={counted(warnings.length, "warning")} items={warnings} />
    </>
  );
}
