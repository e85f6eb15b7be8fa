import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { stringify } from "yaml";
import { InputError, refuseAny } from "../../core/errors";
import { makeFolder } from "../../core/files";
import { CLOUD_FACTS } from "../../spec/clouds";
import { secretsOf } from "../../spec/mask";
import { type Origins, withOrigins } from "../../spec/origins";
import type { ServerSpec, TenantSpec } from "../../spec/types";
import { type BaselineInputs, baselineOf } from "./baseline";
import { fingerprintOf, overlayDigestOf } from "./fingerprint";
import { JOIN_BYTES, joinPayload } from "./join";
import { firstBootFailures, lintOverlay } from "./lint";
import { type CloudConfig, merge } from "./merge";
import { FIRST_BOOT, ownPayload, packingsOf, strictOverlay } from "./payload";
import { secretsIn } from "./secrets";
import { TEMPLATE_VERSION } from "./templates";

export interface CloudInitInputs extends BaselineInputs {
  /** Values that must not appear, besides those in the spec. */
  secrets?: string[];
  /** The script by which the server enrolls. It holds a cloud token, and is no part of the fingerprint. */
  joinScript?: string;
}

export interface RenderedCloudInit {
  text: string;
  templateVersion: string;
  fingerprint: string;
  warnings: string[];
  renderPath?: string;
}

const COMFORTABLE_BYTES = 8 * 1024;
const LARGEST_BYTES = 16 * 1024;
/** For the operator's keys, where they do not all fit: one RSA key of 4096 bits, or seven of ed25519. */
const FIRST_KEYS_BYTES = 800;
/** As long as any tenant's. */
const SOME_TENANT_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIDtqJ7zOtqQtYqOo0CpvDXNlMhV3HeJDpjrASKGLWdop hiveforge";

/** The user-data for one server. The same inputs give the same text. */
export function renderCloudInit(inputs: CloudInitInputs, options: { outPath?: string } = {}): RenderedCloudInit {
  const { spec, server } = inputs;
  const at = pathOf(spec, server);
  const overlay = server.cloudInit.overlay ?? {};
  const fingerprint = fingerprintOf(inputs);
  const finish = { runcmd: [[FIRST_BOOT, "finish", fingerprint, overlayDigestOf(server)]] };
  const joining = inputs.joinScript === undefined ? {} : joinPayload(inputs.joinScript);

  // Room is kept for the join script, so that oversized user-data is refused before anything is created.
  const joinsLater = spec.enrollment === "required" && inputs.joinScript === undefined;
  const bytesOf = (text: string): number => Buffer.byteLength(text) + (joinsLater ? JOIN_BYTES : 0);
  const textOf = (own: CloudConfig): string =>
    `#cloud-config\n${toYaml(withoutEmptyKeys(merge(own, joining, strictOverlay(overlay), finish)))}`;
  const textWith = (authorizedKey: string[]): string => {
    const own = ownPayload({ ...inputs, spec: { ...spec, authorizedKey } });
    return packingsOf(own)
      .map(textOf)
      .reduce((text, smaller) => (bytesOf(text) > COMFORTABLE_BYTES ? smaller : text));
  };
  const whole = textWith(spec.authorizedKey);
  // First boot needs only the tenant's key, with which the hardening phase gives ops all of the operator's.
  const isCut = bytesOf(whole) > limitOf(server);
  const keys = isCut ? firstKeys(spec.authorizedKey) : spec.authorizedKey;
  const text = isCut ? textWith(keys) : whole;
  const bytes = bytesOf(text);
  const size = (): string =>
    `The user-data of ${server.label} is ${bytes} bytes${joinsLater ? " with its enrollment" : ""}, and its largest part is ${largestPart({ ...inputs, spec: { ...spec, authorizedKey: keys } })}.`;
  if (bytes > limitOf(server)) throw InputError.at(at, `${size()} The limit is ${limitOf(server)}; make it smaller.`);
  const known = [...(inputs.secrets ?? []), ...secretsOf(spec)];
  refuseAny([
    ...lintOverlay(overlay, `${at}.overlay`),
    ...secretsIn(overlay, known, `${at}.overlay`),
    ...secretsIn(keys.join("\n"), known, "authorizedKey"),
  ]);

  const warnings = bytes > COMFORTABLE_BYTES ? [`${size()} Keep it under ${COMFORTABLE_BYTES}.`] : [];
  // With no tenant's key this is a rendering, which may boot a server that no phase then reaches.
  if (isCut && inputs.tenantKey === undefined) {
    warnings.push(`It has room for ${keys.length} of the ${spec.authorizedKey.length} keys. Hardening adds the rest.`);
  }
  return {
    text,
    templateVersion: TEMPLATE_VERSION,
    fingerprint,
    warnings,
    ...(options.outPath !== undefined && { renderPath: writeOnce(options.outPath, text) }),
  };
}

/** Refuses the user-data that a run would refuse, before the tenant has a key. @returns The warnings. */
export function checkUserData(spec: TenantSpec, origins?: Origins): string[] {
  const created = spec.servers.filter(({ ssh }) => !ssh);
  try {
    return created.flatMap((server) => {
      const { warnings } = renderCloudInit({ spec, server, tenantKey: SOME_TENANT_KEY });
      refuseAny(firstBootFailures(server.cloudInit.overlay ?? {}, `${pathOf(spec, server)}.overlay`));
      return warnings;
    });
  } catch (error) {
    throw error instanceof InputError ? new InputError(withOrigins(error.problems, origins)) : error;
  }
}

function pathOf({ servers }: TenantSpec, server: ServerSpec): string {
  return `servers[${servers.findIndex(({ label }) => label === server.label)}].cloudInit`;
}

function firstKeys(keys: readonly string[]): string[] {
  let bytes = 0;
  return keys.filter((key) => (bytes += Buffer.byteLength(key)) <= FIRST_KEYS_BYTES);
}

/** cloud-init reads YAML 1.1, in which a bare `no` or `0644` is not a string. */
function toYaml(data: unknown): string {
  return stringify(data, { version: "1.1", lineWidth: 0, aliasDuplicateObjects: false, indentSeq: false });
}

/** cloud-init's schema refuses an empty list of keys, which a dry run may have. */
function withoutEmptyKeys(config: CloudConfig): CloudConfig {
  const [{ ssh_authorized_keys: keys, ...ops }, ...others] = config.users as [CloudConfig];
  return (keys as string[]).length > 0 ? config : { ...config, users: [ops, ...others] };
}

function limitOf(server: ServerSpec): number {
  return (!server.ssh && CLOUD_FACTS[server.cloud].maxUserDataBytes) || LARGEST_BYTES;
}

/** Of the parts that the user can make smaller. */
function largestPart(inputs: BaselineInputs): string {
  const overlay = Object.entries(inputs.server.cloudInit.overlay ?? {});
  const parts: [string, unknown][] = [
    ["authorizedKey", baselineOf(inputs).keys],
    ["openPorts", inputs.server.openPorts],
    ...overlay.map(([key, value]): [string, unknown] => [`the overlay's ${key}`, value]),
  ];
  const sized = parts.map(([name, value]) => ({ name, bytes: Buffer.byteLength(toYaml(value)) }));
  const largest = sized.reduce((most, part) => (part.bytes > most.bytes ? part : most));
  return `${largest.name} (${largest.bytes} bytes)`;
}

function writeOnce(outPath: string, text: string): string {
  const path = resolve(outPath);
  if (!existsSync(path)) {
    makeFolder(dirname(path));
    writeFileSync(path, text, { flag: "wx", mode: 0o444 });
  } else if (readFileSync(path, "utf8") !== text) {
    throw InputError.at(outPath, "This file holds something else, and a rendering is never edited. Name a new file.");
  }
  return path;
}
