/** Finds what there is to back up, before anything is stopped. */
import { type LeftOut, type Place, type StoredPlace, withDigests } from "../../host/backup/places";
import type { ServerSpec, TenantSpec } from "../../spec/types";
import { historyOf } from "../../state/record";
import { loginTo } from "../logins";
import { mayHoldData } from "../up/data-on-disk";
import { BackupSession, type Transfer } from "./backup-session";

export interface Source {
  server: ServerSpec;
  /** Absent if the server is gone. */
  backupSession?: BackupSession;
  places: StoredPlace[];
  leftOut: LeftOut[];
  /** The part of `leftOut` that should have been there. It fails the backup, unless that may be partial. */
  gaps: LeftOut[];
}

async function sourceOf(transfer: Transfer, spec: TenantSpec, server: ServerSpec): Promise<Source> {
  const { state } = transfer.operation;
  if (!state.sshTarget(server.label)) {
    const gaps = [{ name: "all of its data", reason: "the stack does not have that server" }];
    return { server, places: [], leftOut: gaps, gaps };
  }
  const backupSession = new BackupSession(transfer, spec, server, await loginTo(state, server));
  const { places, former, missing, leftOut, unseen } = await backupSession.survey();
  const lacking = ({ name }: Place): LeftOut => ({ name, reason: "the server does not have it" });
  // Certificates can be issued again.
  const lost = missing.filter(({ kind }) => kind !== "certificates" && kind !== "wildcard");
  const present = places.filter((place) => !missing.includes(place));
  // Where the wildcard covers every name, Caddy has no certificate of its own.
  const hasWildcard = present.some(({ kind }) => kind === "wildcard");
  const expected = missing.filter(({ kind }) => !(hasWildcard && kind === "certificates"));
  return {
    server,
    backupSession,
    places: [...present.map((place) => withDigests(spec, place)), ...former],
    leftOut: [...leftOut, ...unseen, ...expected.map(lacking)],
    gaps: [...unseen, ...lost.map(lacking)],
  };
}

/** After an edit that failed, the data is still where the last healthy spec put it, and perhaps on new servers too. */
export async function findSources(transfer: Transfer): Promise<Source[]> {
  const { session, state, log, spec: latest } = transfer.operation;
  const healthy = state.healthySpec;
  const added = latest.servers.filter(({ label }) => !healthy?.servers.some((server) => server.label === label));
  const history = await historyOf(log, session.env, session.database);
  const candidates = [
    ...(healthy?.servers.map((server) => ({ spec: healthy, server })) ?? []),
    ...added
      .filter(({ label }) => mayHoldData(state, history, label) || state.command(label, "services"))
      .map((server) => ({ spec: latest, server })),
  ];
  const sources: Source[] = [];
  for (const { spec, server } of candidates) sources.push(await sourceOf(transfer, spec, server));
  if (sources.some(({ backupSession }) => backupSession)) return sources;
  throw new Error(`${latest.slug} has no server with data on it. Run \`hiveforge up\` first.`);
}

/** An incomplete backup would be taken for the newest good one, and be kept when the complete ones are pruned. */
export function refuseGaps(sources: readonly Source[]): void {
  const lines = sources.flatMap(({ server, gaps }) =>
    gaps.map(({ name, reason }) => `  ${server.label}: ${name}: ${reason}`),
  );
  if (lines.length === 0) return;
  const fix = "Mend that with `hiveforge up FILE --repair`, or pass --partial to back up the rest.";
  throw new Error(["It would have lacked:", ...lines, fix].join("\n"));
}
