/**
 * The cloud-config that an overlay may hold: what the cloud-init of Debian 12 (22.4) and of Debian 13 (25.1) both run,
 * before the marker is written. Where it has several forms for a value, the result is the one that merges with the base.
 */
import { z } from "zod";
import { isAbsent, isMapping, type Mapping } from "../../core/data";

type Optional<Shape extends z.ZodRawShape> = z.ZodObject<
  { -readonly [Key in keyof Shape]: z.ZodOptional<Shape[Key]> },
  z.core.$strict
>;

const text = z.string();
/** YAML reads a bare 8080 or true as something else, and cloud-init prints it. */
const word = z.preprocess((value) => (["number", "boolean"].includes(typeof value) ? String(value) : value), text);
const flag = z.boolean();
const list = z.array;
const mapping = <Shape extends z.ZodRawShape>(shape: Shape): Optional<Shape> => z.strictObject(shape).partial();
/** The schema after `change`, which brings a value's other forms into the one that it checks. */
const after = z.preprocess;

const asList = (value: unknown): unknown => (typeof value === "string" ? [value] : value);
const namesIn = (names: string): string[] => names.split(",").flatMap((name) => name.trim() || []);

/** An empty key or list sets nothing, and cloud-init's schema refuses most of them. */
function withoutEmpty(value: unknown): unknown {
  const isEmpty = (item: unknown): boolean => isAbsent(item) || (Array.isArray(item) && item.length === 0);
  return isMapping(value) ? Object.fromEntries(Object.entries(value).filter(([, item]) => !isEmpty(item))) : value;
}

const COMMAND = 'Give a command as text or as a list of words. Put it in quotes if it holds ": ".';
const commands = after(
  (value) => (Array.isArray(value) ? value.map((command) => command ?? ":") : value),
  list(z.union([word, list(word).min(1, COMMAND)], COMMAND)),
);

/** cloud-init reads `lock-passwd` as `lock_passwd`. */
function userIn(entry: unknown): unknown {
  if (!isMapping(entry)) return entry;
  const user = Object.fromEntries(Object.entries(entry).map(([key, value]) => [key.replaceAll("-", "_"), value]));
  if (isMapping(user.groups)) user.groups = Object.keys(user.groups);
  if (typeof user.uid === "string" && /^\d+$/.test(user.uid)) user.uid = Number(user.uid);
  if (Array.isArray(user.sudo)) {
    const rules = user.sudo.filter((rule) => rule !== null);
    // The schema of 22.4 knows no list, though its code does.
    user.sudo = rules.length === 1 ? rules[0] : rules;
  }
  return withoutEmpty({ ...user, ...(user.sudo === false && { sudo: null }) });
}

const USER_NAME = `Give one user's name, in a-z, digits, "_" and "-".`;
const userName = text.regex(/^[a-z_][a-z0-9_-]*$/, USER_NAME);
const userSettings = {
  gecos: word,
  shell: text,
  homedir: text,
  primary_group: text,
  groups: z.union([text, list(text)], "Give the groups' names, as a list or with commas between them."),
  sudo: z.union([text, list(text)], 'Give a rule such as "ALL=(ALL) NOPASSWD:ALL", a list of rules, or false.'),
  system: flag,
  no_create_home: flag,
  no_log_init: flag,
  no_user_group: flag,
  create_groups: flag,
  expiredate: text.regex(/^\d{4}-\d\d-\d\d$/, "Give a date such as 2030-06-30."),
  inactive: word,
  uid: z.int(),
  lock_passwd: z.literal(true, "Logins are by key alone. Remove this key, and give the user ssh_authorized_keys."),
  ssh_authorized_keys: after(asList, list(text)),
};
const user = after(userIn, mapping(userSettings).extend({ name: userName }));

/** Besides a list, cloud-init takes names with commas between them, and a mapping by name. */
function usersIn(value: unknown): unknown {
  const named = (names: string): Mapping[] => namesIn(names).map((name) => ({ name }));
  if (typeof value === "string") return named(value);
  if (isMapping(value)) {
    return Object.entries(value).flatMap(([name, given]) =>
      isMapping(given) ? [{ ...given, name }] : given === false ? [] : [given === true ? { name } : given],
    );
  }
  if (!Array.isArray(value)) return value;
  return value.flat().flatMap((entry: unknown) => (typeof entry === "string" ? named(entry) : [entry]));
}

const GROUP = 'Give a group\'s name, or its name and its members, as in "admins: [root, sys]".';
const groups = after(
  (value) => (typeof value === "string" ? namesIn(value) : isMapping(value) ? [value] : value),
  list(z.union([text, z.record(text, z.union([text, list(text).min(1, GROUP)]))], GROUP)),
);

const PACKAGE =
  'Give a package\'s name, or its name and version, as in [tree, "2.1.0-1"]. Only apt installs them here.';
const packages = after(
  // Only 25.1 knows the form {apt: [...]}.
  (value) =>
    Array.isArray(value)
      ? value.flatMap((item) => (isMapping(item) && `${Object.keys(item)}` === "apt" ? item.apt : [item]))
      : value,
  list(z.union([text, z.tuple([text, word])], PACKAGE)),
);

const QUOTE_MODE = 'Give the mode in quotes, such as "0644".';
const ENCODINGS = ["b64", "base64", "gz+b64", "gz+base64", "gzip+b64", "gzip+base64", "text/plain"] as const;

const writtenFile = after(
  withoutEmpty,
  z.strictObject({
    path: text.startsWith("/", "Give an absolute path."),
    ...mapping({
      content: word,
      owner: text,
      permissions: z.string(QUOTE_MODE).regex(/^(0o?)?[0-7]{3,4}$/, QUOTE_MODE),
      encoding: z.enum(ENCODINGS, `Use one of: ${ENCODINGS.join(", ")}. For compressed content, that is gz+b64.`),
      append: flag,
      defer: flag,
    }).shape,
  }),
);

const signingKey = { key: text, keyid: word, keyserver: text };
const mirrors = list(
  mapping({ uri: text, search: list(text), search_dns: flag, ...signingKey }).extend({ arches: list(text) }),
);
const apt = mapping({
  sources: z.record(text, mapping({ source: text, ...signingKey, filename: text, append: flag })),
  conf: text,
  debconf_selections: z.record(text, text),
  preserve_sources_list: flag,
  primary: mirrors,
  security: mirrors,
  proxy: text,
  http_proxy: text,
  https_proxy: text,
  ftp_proxy: text,
});

const ntp = mapping({
  enabled: flag,
  ntp_client: text,
  servers: list(text),
  pools: list(text),
  config: mapping({ confpath: text, check_exe: text, packages: list(text), service_name: text, template: text }),
});

const SIZE = "Give a number of bytes, or a size such as 512M or 2G.";
const size = z.union([z.int(), text.regex(/^(\d*\.)?\d+[BKMGT]$/, SIZE)], SIZE);
const SWAP_SIZE = `${SIZE} With auto, cloud-init chooses.`;
const swapSize = z.union([z.int(), text.regex(/^(auto|(\d*\.)?\d+[BKMGT])$/, SWAP_SIZE)], SWAP_SIZE);

const FSTAB_LINE = "Give the fields of one line of fstab, as in [/dev/sdb, /data, ext4]. There are at most six.";
const mount = after(
  // A field that is left out at the end means what null does.
  (value) => (Array.isArray(value) ? value.slice(0, value.findLastIndex((field) => field !== null) + 1) : value),
  list(word, FSTAB_LINE).min(1, FSTAB_LINE).max(6, FSTAB_LINE),
);

const SIX_FIELDS = "Give all six fields of a line of fstab, with null for those that have no default.";
const LAYOUT = "Give true, false, remove, or a list of sizes in percent, each alone or as [SIZE, TYPE].";
const OPTIONS = "Give this as text or as a list of words.";
const disks = {
  mount_default_fields: list(word.nullable()).length(6, SIX_FIELDS),
  device_aliases: z.record(text, text),
  disk_setup: z.record(
    text,
    mapping({
      table_type: z.enum(["mbr", "gpt"]),
      layout: z.union([flag, z.literal("remove"), list(z.union([z.int(), z.tuple([z.int(), z.int()])]))], LAYOUT),
      overwrite: flag,
    }),
  ),
  fs_setup: list(
    mapping({
      label: word,
      filesystem: text,
      device: text,
      partition: z.union([z.int(), z.enum(["auto", "any", "none"])], "Give a partition's number, auto, any or none."),
      overwrite: flag,
      replace_fs: text,
      extra_opts: z.union([text, list(word)], OPTIONS),
      cmd: z.union([text, list(word)], OPTIONS),
    }),
  ),
  growpart: mapping({
    mode: after((value) => (value === false ? "off" : value), z.enum(["auto", "growpart", "gpart", "off"])),
    devices: list(text),
    ignore_growroot_disabled: flag,
  }),
  resize_rootfs: z.literal([true, false, "noblock"]),
};

const KEEP_CERTIFICATES = "Without Debian's certificates, no package or image could be fetched. Remove this key.";

const keys = {
  packages,
  write_files: list(writtenFile),
  runcmd: commands,
  bootcmd: commands,
  users: after(usersIn, list(user)),
  groups,
  timezone: text,
  locale: text,
  locale_configfile: text,
  apt: after(withoutEmpty, apt),
  ca_certs: mapping({ trusted: after(asList, list(text)), remove_defaults: z.literal(false, KEEP_CERTIFICATES) }),
  ntp: after(withoutEmpty, ntp),
  swap: mapping({ filename: text, size: swapSize, maxsize: size }),
  mounts: list(mount),
  ...disks,
  final_message: text,
};

function overlayIn(value: unknown): unknown {
  if (!isMapping(value)) return value;
  const { "ca-certs": olderSpelling, ...overlay } = value;
  return withoutEmpty({
    ...overlay,
    ca_certs: overlay.ca_certs ?? olderSpelling,
    // With no value it asks for the defaults.
    ...(overlay.ntp === null && { ntp: {} }),
    // Only 25.1 takes true, which is the default.
    ...(overlay.locale === true && { locale: null }),
  });
}

export const overlaySchema = after(overlayIn, mapping(keys));

export type Overlay = z.infer<typeof overlaySchema>;
