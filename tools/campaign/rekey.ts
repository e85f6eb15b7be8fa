/** A case of `rekey`: the run that meets the fault, the same command again, and what must then hold. */
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { openTenantLog } from "../../audit/locate";
import { unlessThrows } from "../../core/errors";
import { withScratchFolder } from "../../core/files";
import type { Environment } from "../../core/home";
import { decrypt, keyOf } from "../../engine/storage/cipher";
import { StackDecoder } from "../../engine/storage/decode";
import { objectsOf } from "../../engine/storage/objects";
import { readChange } from "../../engine/storage/passphrase-change";
import { prepareFault } from "./faults";
import type { Tenant } from "./tenant";
import type { Trial } from "./trial";
import type { Case } from "./types";

const CIPHERTEXTS = /v1:[\w+/]{16}:[\w+/=]+/g;
const SALTS = /v1:[\w+/=]+:v1:[\w+/]{16}:[\w+/=]+/g;

async function keysIn(tenant: Tenant): Promise<Buffer[]> {
  const salts = new Set((await tenant.storage.contents()).flatMap(([, text]) => text.match(SALTS) ?? []));
  const keys = await Promise.all([...salts].map((salt) => keyOf(salt, `${tenant.env.PULUMI_CONFIG_PASSPHRASE}`)));
  return keys.filter((key) => key !== undefined);
}

/** The engine's files that these keys open, with how many secrets of each. */
async function openedBy(tenant: Tenant, keys: Buffer[]): Promise<[path: string, count: number][]> {
  const opens = (ciphertext: string): boolean => keys.some((key) => unlessThrows(() => decrypt(ciphertext, key)));
  return (await tenant.storage.contents())
    .map(([path, text]): [string, number] => [path, text.match(CIPHERTEXTS)?.filter(opens).length ?? 0])
    .filter(([path, count]) => count > 0 && path.includes(".pulumi"));
}

async function resourcesOf(tenant: Tenant, env: Environment): Promise<unknown> {
  return (await new StackDecoder(env, objectsOf(env)).decode((await tenant.storedState()) ?? "", true))?.deployment
    .resources;
}

async function logProblems({ slug, env }: Tenant): Promise<string[]> {
  const [log, change] = [openTenantLog(slug, env), await readChange(objectsOf(env))];
  const { ok, message } = await log.verifyChain();
  let count = 0;
  for await (const record of log.records()) if (record.change === change?.id) count++;
  return [
    ...(ok ? [] : [`The audit log does not verify. ${message}`]),
    ...(count === 1 ? [] : [`The audit log has the change ${count} times.`]),
    ...(change?.state === "done" ? [] : [`The change is ${change?.state}.`]),
  ];
}

export function tryRekey(trial: Trial, each: Case): Promise<[struck: boolean, problems: string[]]> {
  const { tenant, leaks } = trial;
  return withScratchFolder(async (folder) => {
    const [file, passphrase] = [join(folder, "passphrase"), randomBytes(16).toString("hex")];
    writeFileSync(file, passphrase);
    leaks.add(passphrase, "the new passphrase");
    const withNew = { ...tenant.env, PULUMI_CONFIG_PASSPHRASE: passphrase };
    const [resources, oldKeys] = [await resourcesOf(tenant, tenant.env), await keysIn(tenant)];
    const secrets = await openedBy(tenant, oldKeys);
    const isWhole = async (env: Environment): Promise<boolean> =>
      resources !== undefined && isDeepStrictEqual(await resourcesOf(tenant, env), resources);

    const fault = await prepareFault(trial, each);
    let struck: boolean;
    try {
      await tenant.rekey(file);
    } finally {
      struck = (await fault.remove()) && tenant.lastRun?.code !== 0;
    }
    const wasReadable = (await isWhole(withNew)) || (await isWhole(tenant.env));

    const { code } = await tenant.rekey(file);
    tenant.env = withNew;
    const failures = {
      "The stack could not be read before the recovery.": !wasReadable,
      [`The exit code is ${code}.`]: code !== 0,
      "The new passphrase does not give the stack as it was.": !(await isWhole(withNew)),
      "The new passphrase does not open all that the old did.": !isDeepStrictEqual(
        await openedBy(tenant, await keysIn(tenant)),
        secrets,
      ),
      "A lock is left on a stack.": (await tenant.storage.locks()) > 0,
    };
    const problems = [
      ...Object.keys(failures).filter((failure) => failures[failure]),
      ...(await openedBy(tenant, oldKeys)).map(([path]) => `The old passphrase opens ${path}.`),
      ...(await logProblems(tenant)),
      ...(await leaks.find()),
    ];
    return [struck, problems];
  });
}
