import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Environment, privateFolder } from "../../core/home";
import { Backend } from "../../engine/backend";
import { installationsAmong } from "../../engine/installation";
import type { PlannedStep, PreviewRun } from "../../engine/plan";
import { readPassphrase } from "../../engine/settings";
import type { TenantStack } from "../../engine/stack";
import type { TenantSpec } from "../../spec/types";
import type { Session } from "../shared/session";

async function inScratchBackend<T>(
  { env, note, signal }: Session,
  passphrase: string,
  work: (backend: Backend, folder: string) => Promise<T>,
): Promise<T> {
  const folder = mkdtempSync(join(tmpdir(), "hiveforge-"));
  const scratch: Environment = {
    HIVEFORGE_DATABASE_URL: undefined,
    PULUMI_BACKEND_URL: `file://${folder}`,
    PULUMI_CONFIG_PASSPHRASE: passphrase,
    PULUMI_CONFIG_PASSPHRASE_FILE: undefined,
  };
  const backend = new Backend({ ...env, ...scratch }, note, { signal });
  try {
    return await work(backend, folder);
  } finally {
    backend.close();
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Copies a stack and the installation's marker into a file backend, with the secrets still sealed. */
async function copyStack(from: Backend, name: string, folder: string): Promise<void> {
  writeFileSync(join(privateFolder(folder, ".pulumi"), "meta.yaml"), "version: 1\n");
  const markers = (await from.stackNames()).filter((each) => installationsAmong([each]).length > 0);
  for (const each of [name, ...markers]) {
    const [stack, project = ""] = each.split("/").reverse();
    const { deployment, ...format } = await from.sealed(each);
    const text = JSON.stringify({ ...format, checkpoint: { stack: each, latest: deployment } });
    writeFileSync(join(privateFolder(folder, ".pulumi", "stacks", project), `${stack}.json`), text);
  }
}

/** The steps that the engine would take, with nothing written to the backend. */
export async function plan(
  session: Session,
  stack: TenantStack | undefined,
  spec: TenantSpec,
  run: PreviewRun,
): Promise<PlannedStep[]> {
  await session.backend.requirePlugins(spec);
  // The engine previews only a stack that exists.
  if (!stack) {
    return inScratchBackend(session, randomBytes(16).toString("hex"), async (backend) =>
      (await backend.newStack(spec.slug)).preview(spec, run),
    );
  }
  if (!session.database) return stack.preview(spec, run);
  // It opens a database only as the owner of its table, and a reviewer should be a user that can only read.
  return inScratchBackend(session, readPassphrase(session.env), async (backend, folder) => {
    await copyStack(session.backend, stack.name, folder);
    const copy = await backend.named(stack.name);
    await copy.read();
    return copy.preview(spec, run);
  });
}
