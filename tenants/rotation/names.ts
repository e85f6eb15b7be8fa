/* What `rotate` replaces. The page imports this too. */
export const ROTATABLE = [
  "server-secret",
  "registry-password",
  "app-secret-key",
  "admin-password",
  "ssh-key",
  "vpn-key",
] as const;

export type RotatableSecret = (typeof ROTATABLE)[number];

export const SECRET_CHOICES = [...ROTATABLE, "all"] as const;
export type SecretChoice = (typeof SECRET_CHOICES)[number];
