export const HEALTH_TABLES: string[] = [
  `CREATE TABLE plane_notifications (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    position bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now(),
    body json NOT NULL,
    tries integer NOT NULL DEFAULT 0,
    try_at timestamptz NOT NULL DEFAULT now()
  )`,
  `CREATE TABLE plane_health (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    network_out_since timestamptz,
    webhook_seen_at timestamptz
  )`,
  "INSERT INTO plane_health DEFAULT VALUES",
  `CREATE TABLE plane_watches (
    slug text COLLATE "C" PRIMARY KEY REFERENCES plane_tenants ON DELETE CASCADE,
    site json,
    site_digest text,
    fetch_at timestamptz,
    claimed_until timestamptz,
    fetched_at timestamptz,
    answered_at timestamptz,
    failing_since timestamptz,
    is_down boolean NOT NULL DEFAULT false,
    certificate_expires_at timestamptz,
    certificate_problem text,
    check_at timestamptz,
    last_check json,
    problems json NOT NULL DEFAULT '[]'
  )`,
  `CREATE TABLE plane_health_history (
    slug text COLLATE "C" REFERENCES plane_watches ON DELETE CASCADE,
    id bigint GENERATED ALWAYS AS IDENTITY,
    at timestamptz NOT NULL,
    state text NOT NULL,
    detail text,
    PRIMARY KEY (slug, id)
  )`,
];
