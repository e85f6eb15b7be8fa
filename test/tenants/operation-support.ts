import { mkdtempSync, readFileSync, renameSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import type { AuditRecord } from "../../audit/log";
import * as names from "../../components/resource-names";
import { dynamicType } from "../../components/resource-names";
import { keyPairFromSeed } from "../../core/key-pair";
import type { StoredResource } from "../../engine/checkpoint";
import { writeStackFile } from "../../engine/storage/files";
import { keyOfStack } from "../../engine/storage/storage";
import type { StepResult } from "../../host/report";
import { parseSpec } from "../../spec/parse";
import { placementOf } from "../../spec/placement";
import type { VpnPeer } from "../../spec/types";
import { TenantState } from "../../tenants/stack/state";

export const KEY = keyPairFromSeed(Buffer.alloc(32, 1)).publicKey;
export const HOST_KEY = KEY.split(" ", 2).join(" ");

export const specOf = (input: object = {}) =>
  parseSpec({ name: "Acme", baseDomain: "example.test", authorizedKey: KEY, ...input }, { env: {} });

export function stepResult(step: string, changes: Partial<StepResult> = {}): StepResult {
  return { step, status: "ok", exitCode: 0, durationMs: 1, output: "", facts: {}, warnings: [], ...changes };
}

export function newHome() {
  const home = mkdtempSync(join(tmpdir(), "hiveforge-days-"));
  onTestFinished(() => rmSync(home, { recursive: true, force: true }));
  return home;
}

/** In the engine's own format, as test/engine/contract.lab.test.ts proves. `file` may be a backup's name too. */
export function writeStack(home: string, file: string, deployment: object = {}) {
  const [root, name] = [join(home, "stacks"), file.split(".json")[0]!];
  writeStackFile(root, name, { version: 3, deployment });
  renameSync(join(root, keyOfStack(name)), join(root, dirname(keyOfStack(name)), file));
}

/**
 * A healthy tenant's stack in a home of its own, with no engine to be found. Its servers are at `host`, or at 192.0.2.1 and on.
 * With `healthy`, that spec was the last to work, or none ever did, and `input` is an edit that failed.
 */
export function storedTenant(
  input: object = {},
  { host = "", added = [] as VpnPeer[], healthyRevision = 1, healthy = undefined as object | null | undefined } = {},
) {
  const given = specOf(input);
  const spec = { ...given, vpn: { peers: [...given.vpn.peers, ...added] } };
  const resource = (type: string, name: string, outputs = {}, inputs = {}): StoredResource => ({
    urn: `urn:pulumi:acme::hiveforge::${names.TENANT_TYPE}$${type}::${name}`,
    ...{ type, outputs, inputs },
  });
  const resources = [
    resource(names.TENANT_TYPE, "tenant"),
    resource(dynamicType("Peers"), "tenant", { added }, { listed: given.vpn.peers }),
    resource(dynamicType("Charter"), "tenant", { outline: placementOf(spec), spec: JSON.stringify(spec), revision: 1 }),
    ...(healthy === null
      ? []
      : [
          resource(dynamicType("Healthy"), "tenant", {
            spec: JSON.stringify(healthy ? specOf(healthy) : spec),
            revision: healthy ? 0 : healthyRevision,
            executions: [],
          }),
        ]),
    resource(names.PASSWORD_TYPE, "tenant-ssh-key", { result: "generated-value-of-ssh-key" }, { length: 64 }),
    ...Object.values(names.GENERATED).map((name) =>
      resource(names.PASSWORD_TYPE, `tenant-${name}`, { result: `generated-value-of-${name}` }, { length: 48 }),
    ),
    ...spec.servers.flatMap(({ label }, index) => [
      resource(dynamicType("Contact"), `tenant-${label}`, {
        host: host || `192.0.2.${index + 1}`,
        pinnedKey: HOST_KEY,
      }),
      resource(dynamicType("SshPorts"), `tenant-${label}`, { ports: [spec.sshPort] }),
      resource(names.COMMAND_TYPE, `tenant-${label}-hardening`),
      resource(names.COMMAND_TYPE, `tenant-${label}-healthcheck`),
    ]),
  ];
  const home = newHome();
  writeStack(home, "acme.json", { resources });
  const records = (): AuditRecord[] =>
    readFileSync(join(home, "audit", `${spec.slug}.jsonl`), "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  const env = { HIVEFORGE_HOME: home, HIVEFORGE_NO_DOWNLOADS: "1", XDG_CACHE_HOME: home, PATH: "" };
  return { spec, home, env, records, state: new TenantState({ resources, pending: [] }) };
}
