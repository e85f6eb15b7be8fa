import { isMapping, pathTo } from "../core/data";
import { InputError } from "../core/errors";
import { readText } from "../core/text";
import { parseYaml } from "./yaml";

const STACK_KEY = "hiveforge:tenant";

/** Reads a tenant file or a Pulumi stack file, in YAML or JSON, for `parseSpec` to check. */
export function readSpecFile(path: string): unknown {
  const data = parseYaml(readText(path), path, "spec");
  if (!isMapping(data)) {
    throw InputError.at(path, 'must hold the keys of one tenant, each as "key: value", such as "name: Acme Training".');
  }
  return isMapping(data.config) && !("name" in data) ? tenantOfStack(data.config[STACK_KEY], path) : data;
}

function tenantOfStack(setting: unknown, path: string): unknown {
  if (setting === undefined)
    throw InputError.at(path, `is a stack file with no tenant. Set ${STACK_KEY} in its config.`);
  // The Automation API and `pulumi config set` store an object as JSON text.
  const tenant = typeof setting === "string" ? parseYaml(setting, `${path} (${STACK_KEY})`, "spec") : setting;
  const encrypted = encryptedPaths(tenant, "");
  if (encrypted.length === 0) return tenant;
  const message = `is a "secure:" value in ${path}, which only Pulumi can decrypt. Use pulumi on this stack, or a tenant file.`;
  throw new InputError(encrypted.map((key) => ({ path: key || STACK_KEY, message })));
}

function encryptedPaths(value: unknown, path: string): string[] {
  if (Array.isArray(value)) return value.flatMap((item, index) => encryptedPaths(item, `${path}[${index}]`));
  if (!isMapping(value)) return [];
  if (typeof value.secure === "string" && Object.keys(value).length === 1) return [path];
  return Object.entries(value).flatMap(([key, item]) => encryptedPaths(item, pathTo(path, key)));
}
