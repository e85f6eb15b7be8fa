import { GENERATED, type GeneratedSecret, ROTATABLE } from "../components/resource-names";
import { InputError } from "../core/errors";
import { isCtfd } from "../host/app/definition";
import { holderOf } from "../spec/hostnames";
import type { TenantSpec } from "../spec/types";
import { Operation } from "./shared/audited-operation";
import { type Session, withTenantLock } from "./shared/session";
import { newSecret, replaceSshKey, setSecrets } from "./stack/edits";
import type { CommonOptions, TenantResult } from "./types";
import { amend, openForAmending } from "./up/amend";

export type RotatableSecret = (typeof ROTATABLE)[number];

function generatedSecret(name: string): GeneratedSecret {
  const secret = (Object.keys(GENERATED) as GeneratedSecret[]).find((key) => GENERATED[key] === name);
  if (secret) return secret;
  throw InputError.at("secret", `must be one of: ${ROTATABLE.join(", ")}.`);
}

/** Why a new generated value would change nothing, if it would. */
export function whyNotRotatable(spec: TenantSpec, secret: GeneratedSecret): string | undefined {
  if ((secret === "serverSecret" || secret === "registryPassword") && spec[secret] !== undefined) {
    return `The spec gives this value. Edit \`${secret}\` there, and run \`hiveforge up\`.`;
  }
  const service = secret === "registryPassword" ? "registry" : "app";
  if (!holderOf(spec, service)) return `${spec.slug} runs no ${service}, so nothing uses this value.`;
  if (secret === "adminPassword" && !isCtfd(spec.app)) {
    return `${spec.slug} runs an app of its own, whose admin hiveforge does not set. Change the password in that app.`;
  }
  return undefined;
}

/** An earlier rotation is finished first, so that a server never has more than one of two keys. */
async function rotateSshKey(session: Session, slug: string): Promise<TenantResult> {
  const details = { rotated: "ssh-key" };
  const opened = await openForAmending("rotate", session, slug);
  const { stack } = opened;
  let { operation } = opened;
  const { seed, retiredKeys } = operation.state;
  if (!seed || retiredKeys.length > 0) {
    const result = await amend(operation, stack, { details, change: () => undefined });
    // A stack without a seed is one of release 0.1.0, to which that run has just given a new key.
    if (result.error || !seed) return result;
    operation = await Operation.open("rotate", session, slug, await stack.read());
  }
  return amend(operation, stack, { details, change: (editor) => replaceSshKey(editor, operation.state) });
}

/**
 * Replaces one generated secret and gives it to the servers. A run that fails resolves, and the next `up` finishes it.
 * @throws InputError if the spec gives the value or nothing uses it. Nothing has been changed then.
 */
export async function rotateSecret(
  slug: string,
  which: RotatableSecret,
  options: CommonOptions = {},
): Promise<TenantResult> {
  if (which === "ssh-key") return withTenantLock(slug, "rotate", options, (session) => rotateSshKey(session, slug));
  const secret = generatedSecret(which);
  return withTenantLock(slug, "rotate", options, async (session) => {
    const { operation, stack } = await openForAmending("rotate", session, slug);
    const objection = whyNotRotatable(operation.spec, secret);
    if (objection) throw InputError.at(which, objection);
    const values = { [secret]: newSecret(operation.state, secret) };
    return amend(operation, stack, {
      details: { rotated: which },
      change: (editor) => setSecrets(editor, operation.state, values),
    });
  });
}
