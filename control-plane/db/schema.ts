/** Each is applied once, in order. A released one is never edited: add another. */
export const MIGRATIONS: readonly (readonly string[])[] = [
  [
    `CREATE TABLE plane_installation (
      only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
      salt text NOT NULL,
      key_check text NOT NULL,
      token_hash text,
      backs_up boolean NOT NULL DEFAULT false
    )`,
    `CREATE TABLE plane_tenants (
      slug text COLLATE "C" PRIMARY KEY,
      name text NOT NULL,
      tier text NOT NULL,
      url text,
      sealed_spec text NOT NULL,
      spec_digest text NOT NULL,
      outline json,
      cost jsonb,
      owned boolean NOT NULL DEFAULT false,
      protect boolean NOT NULL,
      payment_failed boolean NOT NULL DEFAULT false,
      spec_expires_at timestamptz,
      billing_expires_at timestamptz,
      grace_days double precision,
      paid_until timestamptz,
      expires_at timestamptz GENERATED ALWAYS AS (LEAST(spec_expires_at, billing_expires_at)) STORED,
      teardown text,
      outcome text NOT NULL DEFAULT 'PENDING',
      error text,
      action text,
      options json NOT NULL DEFAULT '{}',
      revision integer NOT NULL DEFAULT 1,
      job_id uuid,
      job_state text,
      failures integer NOT NULL DEFAULT 0,
      worker text,
      heard_at timestamptz,
      retry_at timestamptz,
      status text GENERATED ALWAYS AS (
        CASE WHEN job_state IS NULL THEN outcome
             WHEN job_state = 'running' THEN 'RUNNING'
             WHEN job_state = 'retrying' THEN 'FAILED'
             ELSE 'PENDING' END
      ) STORED,
      last_event integer NOT NULL DEFAULT 1,
      run_event integer NOT NULL DEFAULT 0,
      created_at timestamptz NOT NULL DEFAULT now(),
      updated_at timestamptz NOT NULL DEFAULT now()
    )`,
    "CREATE INDEX ON plane_tenants (job_id) WHERE job_state = 'running'",
    "CREATE INDEX ON plane_tenants (expires_at) WHERE expires_at IS NOT NULL AND outcome <> 'DESTROYED'",
    `CREATE TABLE plane_reports (
      slug text COLLATE "C" PRIMARY KEY REFERENCES plane_tenants ON DELETE CASCADE,
      report json NOT NULL
    )`,
    `CREATE TABLE plane_events (
      slug text COLLATE "C" REFERENCES plane_tenants ON DELETE CASCADE,
      id integer,
      at timestamptz NOT NULL DEFAULT now(),
      event json NOT NULL,
      PRIMARY KEY (slug, id)
    )`,
    `CREATE TABLE plane_orders (
      id text COLLATE "C" PRIMARY KEY,
      state text NOT NULL,
      name text NOT NULL,
      tier text,
      renews text,
      customer text,
      subscription text,
      slug text COLLATE "C",
      problem text,
      created_at timestamptz NOT NULL DEFAULT now()
    )`,
    "CREATE INDEX ON plane_orders (slug)",
    "CREATE INDEX ON plane_orders (customer)",
    "CREATE INDEX ON plane_orders (subscription)",
    `CREATE TABLE plane_subscription_facts (
      arrival integer GENERATED ALWAYS AS IDENTITY,
      event_id text PRIMARY KEY,
      subscription text NOT NULL,
      kind text NOT NULL,
      at timestamptz NOT NULL,
      until timestamptz
    )`,
    "CREATE INDEX ON plane_subscription_facts (subscription)",
  ],
  [
    "ALTER TABLE plane_tenants ADD COLUMN defaulted json",
    // The first release took any year for an expiry. The year 27 was meant as 2027, so such a tenant is not torn down.
    `UPDATE plane_tenants SET action = NULL, job_id = NULL, job_state = NULL, worker = NULL, retry_at = NULL, failures = 0
     WHERE spec_expires_at < 'epoch' AND teardown IS NULL AND action = 'expire'`,
    `UPDATE plane_tenants
     SET spec_expires_at = NULL, error = 'Its expiresAt is before 1970, and is ignored. PUT its spec with another.'
     WHERE spec_expires_at < 'epoch' AND teardown IS NULL`,
    "UPDATE plane_tenants SET spec_expires_at = 'epoch' WHERE spec_expires_at < 'epoch'",
  ],
  [
    `ALTER TABLE plane_tenants
      ADD COLUMN spec_version integer NOT NULL DEFAULT 1,
      ADD COLUMN edited_by text,
      ADD COLUMN has_two_editors boolean NOT NULL DEFAULT false,
      ADD COLUMN actor text,
      ADD COLUMN manager text NOT NULL DEFAULT 'control-plane',
      ADD COLUMN stack_stamp text,
      ADD COLUMN stack_digest text,
      ADD COLUMN suspension text,
      ADD COLUMN suspended_at timestamptz,
      ADD COLUMN suspend_at timestamptz,
      ADD COLUMN health jsonb,
      ADD COLUMN backup jsonb,
      ADD COLUMN hold jsonb`,
    // A tenant that is already in its grace period goes on serving, as it was promised.
    "UPDATE plane_tenants SET suspend_at = paid_until WHERE paid_until > now()",
    "ALTER TABLE plane_tenants DROP COLUMN paid_until, DROP COLUMN status",
    `ALTER TABLE plane_tenants ADD COLUMN status text GENERATED ALWAYS AS (
      CASE WHEN job_state = 'running' THEN 'RUNNING'
           WHEN job_state = 'retrying' THEN 'FAILED'
           WHEN job_state IS NOT NULL THEN 'PENDING'
           WHEN suspended_at IS NOT NULL THEN 'SUSPENDED'
           ELSE outcome END
    ) STORED`,
    "CREATE INDEX ON plane_tenants (suspend_at) WHERE suspend_at IS NOT NULL",
    "ALTER TABLE plane_orders ADD COLUMN amount jsonb, ADD COLUMN email text",
    `CREATE TABLE plane_operations (
      id uuid PRIMARY KEY,
      slug text COLLATE "C" NOT NULL REFERENCES plane_tenants ON DELETE CASCADE,
      kind text NOT NULL,
      actor text NOT NULL,
      scheduled boolean NOT NULL,
      exclusive boolean NOT NULL,
      sealed_input text NOT NULL,
      sealed_outcome text,
      state text NOT NULL DEFAULT 'queued',
      tries integer NOT NULL DEFAULT 0,
      worker text,
      heard_at timestamptz,
      start_after timestamptz NOT NULL DEFAULT now(),
      created_at timestamptz NOT NULL DEFAULT now(),
      finished_at timestamptz
    )`,
    "CREATE INDEX ON plane_operations (slug, created_at)",
    "CREATE INDEX ON plane_operations (state) WHERE finished_at IS NULL",
    "CREATE INDEX ON plane_operations (finished_at)",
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
    // A row for each tenant that is backed up on schedule, for as long as it is.
    `CREATE TABLE plane_backup_schedule (
      slug text COLLATE "C" PRIMARY KEY REFERENCES plane_tenants ON DELETE CASCADE,
      since timestamptz NOT NULL DEFAULT now(),
      due_at timestamptz NOT NULL,
      failures integer NOT NULL DEFAULT 0
    )`,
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
  ],
  ["ALTER TABLE plane_tenants ADD COLUMN domains text[] NOT NULL DEFAULT '{}'"],
  ["ALTER TABLE plane_installation ADD COLUMN digest_keys text"],
  ["ALTER TABLE plane_installation ADD COLUMN spares text"],
];
