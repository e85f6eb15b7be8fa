import type { VNode } from "preact";
import type { ServerView, TenantStatus } from "../../views";
import { useNow } from "../data/hooks";
import { Icon } from "../parts/icon";
import { Empty } from "../parts/states";
import { type Span, Timeline, spanOf } from "./timeline";

function Probes({ probes }: Pick<ServerView, "probes">): VNode {
  return (
    <div class="probes">
      <h3>Probes</h3>
      {probes.length === 0 && <p class="muted">None has run yet.</p>}
      <ul>
        {probes.map(({ name, ok, detail }) => (
          <li key={name}>
            <Icon name={ok ? "ok" : "failed"} label={ok ? "passed" : "failed"} />
            <b>{name}</b>
            <span class="muted">{detail}</span>
          </li>
        ))}
      </ul>
    </div>
  );
}

function Server({ server, span, isGone }: { server: ServerView; span: Span; isGone: boolean }): VNode {
  const { label, role, cloud, providerId, region, plan, address, sshPort } = server;
  const facts = [
    role !== label && role,
    providerId ? `${cloud} ${providerId}` : cloud,
    region,
    plan,
    address,
    `SSH port ${sshPort}`,
  ];
  return (
    <section class="card" aria-label={`Server ${label}`}>
      <header>
        <h2>{label}</h2>
        <p class="muted">{facts.filter(Boolean).join(" · ")}</p>
        {isGone && <span class="badge quiet">Rolled back</span>}
      </header>
      <Timeline phases={server.phases} span={span} />
      <Probes probes={server.probes} />
    </section>
  );
}

export function Servers({ tenant: { servers, status } }: { tenant: TenantStatus }): VNode {
  const phases = servers.flatMap((server) => server.phases);
  const span = spanOf(phases, useNow(status === "RUNNING" ? 500 : 60_000));
  if (servers.length === 0) {
    return (
      <Empty title="No servers">
        {status === "DESTROYED" && <p>This tenant has been destroyed. Its audit trail stays.</p>}
      </Empty>
    );
  }
  return (
    <>
      {servers.map((server) => (
        <Server key={server.label} server={server} span={span} isGone={status === "ROLLED_BACK"} />
      ))}
    </>
  );
}
