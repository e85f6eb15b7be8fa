import { z } from "zod";

const time = z.iso.datetime();

export const ACCESS = ["read", "full"] as const;

const NAME_RULE = "must be 1 to 64 lower-case letters, digits and . _ @ -, and start with a letter or a digit";

export const tokenSelf = z.object({
  name: z.string().describe("The actor in the audit log"),
  access: z.enum(ACCESS).describe("A `read` token changes nothing, and sees no logins, logs, previews or tokens"),
});

export const tokenRequest = z.strictObject({
  name: z.string().regex(/^[a-z0-9][a-z0-9._@-]{0,63}$/, NAME_RULE),
  access: z.enum(ACCESS).default("read"),
});

export const token = tokenSelf.extend({
  createdAt: time.nullable().describe("Null for the one in HIVEFORGE_API_TOKEN"),
  createdBy: z.string().nullable(),
  lastUsedAt: time.nullable().describe("To within a minute"),
  revokedAt: time.nullable(),
  fromEnvironment: z.boolean().describe("It is in HIVEFORGE_API_TOKEN"),
});

export const tokenList = z.object({ tokens: z.array(token) });
export const newToken = token.extend({ token: z.string().describe("It is not shown again") });

export type Access = (typeof ACCESS)[number];
export type TokenSelf = z.infer<typeof tokenSelf>;
export type TokenRequest = z.input<typeof tokenRequest>;
export type TokenView = z.infer<typeof token>;
export type TokenList = z.infer<typeof tokenList>;
export type NewToken = z.infer<typeof newToken>;
