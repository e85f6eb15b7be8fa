/** A spec that comes over HTTP. It may use only the keys that spec/schema.ts marks `http`, and none of them reads a file. */
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { type Mapping, camelCase, isMapping, pathTo } from "../../core/data";
import { InputError, type Problem, refuseAny } from "../../core/errors";
import type { Environment } from "../../core/home";
import { checkUserData } from "../../host/cloud-init";
import { type SpecRequest, parseRequest } from "../../spec/defaults";
import type { Key, Keys } from "../../spec/key";
import { maskSpec } from "../../spec/mask";
import { Reader, suggestion } from "../../spec/reader";
import { SERVER, TENANT } from "../../spec/schema";
import { readTls } from "../../spec/tls";
import type { TenantSpec } from "../../spec/types";
import { exposedSecrets, unmask } from "../../spec/unmask";
import { jsonSchemaOf, schemaOf, valuesIn } from "../../spec/walk";
import { borrowedKeys, sshOverHttp } from "./existing-servers";

const MAX_PROBLEMS = 100;

const httpKeys = (keys: Keys): [string, Key][] => Object.entries(keys).filter(([, { http }]) => http);
const mustBe = (rule: string): string =>
  `must be ${rule} in a spec that comes over HTTP, unless the tenant or the service has that value already.`;

/** For the OpenAPI document. */
export function remoteSpecSchema(table: Keys = TENANT): object {
  const describe = (key: Key): object => {
    if (key.keys) return remoteSpecSchema(key.keys);
    if (key.items) return { type: "array", items: remoteSpecSchema(key.items) };
    const rule = typeof key.http === "object" ? key.http : {};
    return { ...jsonSchemaOf(key), description: rule.mustBe ? `It ${mustBe(rule.mustBe)}` : rule.note };
  };
  const keys = httpKeys(table);
  const properties = Object.fromEntries(keys.map(([name, key]) => [name, describe(key)]));
  const required = keys.flatMap(([name, key]) => (key.required ? name : []));
  return { type: "object", properties, required, additionalProperties: false };
}

interface Intake {
  problems: Problem[];
  /** Keys without `http` that the service's operator has allowed, with all that is in them. */
  alsoAllowed: Key[];
}

/**
 * A copy without the keys that HTTP may not give. Whether the values are good is for `parseSpec` to say.
 * @param had What the tenant has at this place. One that was taken over may keep its existing servers as they are.
 */
function allowed({ keys, items }: Key, value: unknown, had: unknown, path: string, found: Intake): unknown {
  const { problems, alsoAllowed } = found;
  if (items && Array.isArray(value)) {
    const twinOf = (item: unknown): unknown =>
      isMapping(item) && Array.isArray(had) ? had.find((old: Mapping) => old.label === item.label) : undefined;
    return value.map((item, index) => allowed({ keys: items }, item, twinOf(item), `${path}[${index}]`, found));
  }
  if (!keys || !isMapping(value)) return value;
  const known = new Map(httpKeys(keys));
  const entries = Object.entries(value).flatMap(([spelling, item]) => {
    const name = camelCase(spelling);
    const key = known.get(name);
    const old = isMapping(had) && Object.hasOwn(had, name) ? had[name] : undefined;
    if (key) return [[spelling, allowed(key, item, old, pathTo(path, name), found)]];
    if (alsoAllowed.some((each) => each === keys[name])) return [[spelling, item]];
    if (old !== undefined && isDeepStrictEqual(item, old)) return [[spelling, item]];
    if (problems.length >= MAX_PROBLEMS) return [];
    const message = `is not a key of a spec that comes over HTTP. ${suggestion(name, [...known.keys()])}`;
    problems.push({ path: pathTo(path, spelling), message });
    return [];
  });
  return Object.fromEntries(entries);
}

function respelt(patch: Mapping, keys: Keys, path: string, problems: Problem[]): Mapping {
  const entries = Object.entries(patch).map(([spelling, value]): [string, unknown] => {
    const name = camelCase(spelling);
    const key = Object.hasOwn(keys, name) ? keys[name] : undefined;
    // Removing a key that no spec has would otherwise succeed, and do nothing.
    if (!key && value === null) {
      problems.push({
        path: pathTo(path, spelling),
        message: `is not a key of a spec. ${suggestion(name, Object.keys(keys))}`,
      });
    }
    if (!key || (name !== spelling && Object.hasOwn(patch, name))) return [spelling, value];
    return [name, key.keys && isMapping(value) ? respelt(value, key.keys, pathTo(path, name), problems) : value];
  });
  return Object.fromEntries(entries);
}

/** A merge patch with its keys spelt as a stored spec has them. @throws InputError if it removes an unknown key. */
export function readPatch(patch: Mapping): Mapping {
  const problems: Problem[] = [];
  const read = respelt(patch, TENANT, "", problems);
  refuseAny(problems.slice(0, MAX_PROBLEMS));
  return read;
}

/** Holds the keys with `mustBe` to that. Other values would have the service connect to, or trust, the caller's machine. */
function restrictedValues(spec: TenantSpec, env: Environment, stored?: TenantSpec): Problem[] {
  const service = { tls: readTls({ wildcard: false }, new Reader(process.cwd(), env)) };
  const present = [...valuesIn(service), ...valuesIn(stored)];
  return valuesIn(spec).flatMap(({ key, path, value }) => {
    if (typeof key.http !== "object" || !key.http.mustBe) return [];
    const schema = schemaOf(key);
    const isAllowed =
      (schema instanceof z.ZodDefault && value === schema.parse(undefined)) ||
      key.http.also?.includes(value as string) ||
      present.some((other) => other.path === path && other.value === value);
    return isAllowed ? [] : [{ path, message: mustBe(key.http.mustBe) }];
  });
}

/**
 * @param stored The spec that this one replaces. A mask keeps the secret that it has at the same place.
 * @throws InputError with every problem found.
 */
export function readRemoteRequest(
  body: unknown,
  env: Environment,
  keyOptional: boolean,
  stored?: TenantSpec,
): SpecRequest {
  const problems: Problem[] = [];
  const alsoAllowed = sshOverHttp(env) ? [SERVER.ssh, SERVER.providerId] : [];
  const sent = allowed({ keys: TENANT }, body, stored && maskSpec(stored), "", { problems, alsoAllowed });
  try {
    // The operator's DNS token would be stored on a server that the caller controls.
    const options = { env: { ...env, CF_API_TOKEN: undefined }, keyOptional, files: false };
    const request = parseRequest(stored ? unmask(sent, stored) : sent, options);
    const { spec } = request;
    problems.push(...restrictedValues(spec, env, stored), ...(stored ? exposedSecrets(sent, stored, spec) : []));
    problems.push(...borrowedKeys(spec, env, stored));
    // Rendering takes time that a request should spend only where a mistake is likely. The run checks the rest.
    if (spec.servers.some(({ cloudInit }) => cloudInit.overlay)) checkUserData(spec);
    if (problems.length === 0) return request;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    problems.push(...error.problems.slice(0, MAX_PROBLEMS));
  }
  throw new InputError(problems.slice(0, 2 * MAX_PROBLEMS));
}
