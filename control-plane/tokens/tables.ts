export const TOKEN_TABLES: string[] = [
  `CREATE TABLE plane_tokens (
    name text COLLATE "C" PRIMARY KEY,
    hash text NOT NULL UNIQUE,
    access text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    created_by text,
    last_used_at timestamptz,
    revoked_at timestamptz
  )`,
  "INSERT INTO plane_tokens (name, hash, access) SELECT 'api', token_hash, 'full' FROM plane_installation WHERE token_hash IS NOT NULL",
  "ALTER TABLE plane_installation DROP COLUMN token_hash",
];
