export const ROLLOUT_TABLES: string[] = [
  `CREATE TABLE plane_rollouts (
    id uuid PRIMARY KEY,
    number integer GENERATED ALWAYS AS IDENTITY UNIQUE,
    action text NOT NULL,
    actor text NOT NULL,
    sealed_patch text NOT NULL,
    keys json NOT NULL,
    course json NOT NULL,
    state text NOT NULL,
    is_active boolean NOT NULL DEFAULT true,
    look uuid,
    paced_until timestamptz NOT NULL DEFAULT 'epoch',
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now()
  )`,
  "CREATE INDEX ON plane_rollouts (number) WHERE is_active",
  `CREATE TABLE plane_rollout_tenants (
    rollout uuid REFERENCES plane_rollouts ON DELETE CASCADE,
    slug text COLLATE "C",
    position integer NOT NULL,
    wave integer,
    outcome text NOT NULL,
    member json NOT NULL,
    sealed_previous text,
    PRIMARY KEY (rollout, slug)
  )`,
  "CREATE INDEX ON plane_rollout_tenants (rollout, wave) WHERE outcome IN ('pending', 'running', 'watching')",
];
