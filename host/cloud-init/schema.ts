import { z } from "zod";

const text = z.string();
const list = <Item extends z.ZodType>(item: Item): z.ZodArray<Item> => z.array(item).min(1);
const commands = list(z.union([text, list(text)], "Give a command as a string or as a list of strings."));

const user = z.strictObject({
  name: text.regex(/^[a-z_][a-z0-9_-]*$/, "Give a user name in lower case."),
  gecos: text.optional(),
  shell: text.optional(),
  homedir: text.optional(),
  primary_group: text.optional(),
  groups: z.union([text, list(text)]).optional(),
  sudo: text.optional(),
  system: z.boolean().optional(),
  no_create_home: z.boolean().optional(),
  uid: z.int().optional(),
  lock_passwd: z.literal(true, "Logins are by key alone. Remove this key.").optional(),
  ssh_authorized_keys: list(text).optional(),
});

const QUOTE_MODE = 'Give the mode in quotes, such as "0644".';

const writtenFile = z.strictObject({
  path: text.startsWith("/", "Give an absolute path."),
  content: text.optional(),
  owner: text.optional(),
  permissions: z
    .string(QUOTE_MODE)
    .regex(/^0?[0-7]{3,4}$/, QUOTE_MODE)
    .optional(),
  encoding: z.enum(["b64", "base64", "gz+b64", "gz+base64", "gzip+b64", "gzip+base64", "text/plain"]).optional(),
  append: z.boolean().optional(),
  defer: z.boolean().optional(),
});

const aptSource = z.strictObject({ source: text, key: text, keyid: text, keyserver: text, filename: text }).partial();

/**
 * The cloud-config that an overlay may hold: what every supported cloud-init reads alike, and runs before the marker
 * is written. Whatever passes here also passes `cloud-init schema`.
 */
export const overlaySchema = z
  .strictObject({
    packages: list(z.union([text, z.tuple([text, text])])),
    write_files: list(writtenFile),
    runcmd: commands,
    bootcmd: commands,
    users: list(user),
    groups: list(text),
    timezone: text,
    locale: text,
    apt: z.strictObject({ sources: z.record(text, aptSource) }),
    ca_certs: z.strictObject({ trusted: list(text) }),
    ntp: z.strictObject({ enabled: z.boolean(), ntp_client: text, servers: list(text), pools: list(text) }).partial(),
    swap: z
      .strictObject({ filename: text, size: z.union([z.int(), text.regex(/^(auto|\d+[BKMGT])$/)]), maxsize: z.int() })
      .partial(),
    mounts: list(list(text).max(6)),
    final_message: text,
  })
  .partial();

export type Overlay = z.infer<typeof overlaySchema>;
