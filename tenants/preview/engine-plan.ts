import { randomBytes } from "node:crypto";
import { pluginsFor } from "../../components/plugins";
import { withScratchFolder } from "../../core/files";
import type { Environment } from "../../core/home";
import { Backend } from "../../engine/backend";
import type { PlannedStep } from "../../engine/events";
import { installationsAmong } from "../../engine/installation-id";
import { readPassphrase } from "../../engine/settings";
import { writeStackFile } from "../../engine/storage/files";
import type { TenantSpec } from "../../spec/types";
import type { Session } from "../shared/session";
import { TenantStack } from "../stack/tenant-stack";
import { TenantStacks } from "../stack/tenant-stacks";

interface PreviewRun {
  allowReplace?: readonly string[];
  /** Whether to ask the clouds first what is really there. */
  refresh?: boolean;
  signal?: AbortSignal;
}

function inScratchBackend<T>(
  { env, note, signal }: Session,
  passphrase: string,
  work: (backend: Backend, folder: string) => Promise<T>,
): Promise<T> {
  return withScratchFolder(async (folder) => {
    const scratch: Environment = {
      HIVEFORGE_DATABASE_URL: undefined,
      PULUMI_BACKEND_URL: `file://${folder}`,
      PULUMI_CONFIG_PASSPHRASE: passphrase,
      PULUMI_CONFIG_PASSPHRASE_FILE: undefined,
    };
    const backend = new Backend({ ...env, ...scratch }, note, { signal });
    return work(backend, folder).finally(() => backend.close());
  });
}

/** The steps that the engine would take, with nothing written to the backend. */
export async function plan(
  session: Session,
  stack: TenantStack | undefined,
  spec: TenantSpec,
  run: PreviewRun,
): Promise<PlannedStep[]> {
  await session.backend.requireEngine(pluginsFor(spec));
  const preview = async (chosen: TenantStack): Promise<PlannedStep[]> => {
    await chosen.configure(spec, { allowReplace: run.allowReplace });
    return chosen.preview(run);
  };
  // The engine previews only a stack that exists.
  if (!stack) {
    return inScratchBackend(session, randomBytes(16).toString("hex"), async (backend) =>
      preview(await new TenantStacks(backend).newStack(spec.slug)),
    );
  }
  if (!session.database) return preview(stack);
  // The engine opens a database only as its table's owner. A reviewer can only read, so it gets a copy, still encrypted.
  return inScratchBackend(session, readPassphrase(session.env), async (backend, folder) => {
    const markers = (await session.stacks.names()).filter((name) => installationsAmong([name]).length > 0);
    for (const name of [stack.name, ...markers])
      writeStackFile(folder, name, await session.backend.export(name, false));
    await backend.list();
    const copy = new TenantStack(backend, stack.name, true);
    await copy.read();
    return preview(copy);
  });
}
