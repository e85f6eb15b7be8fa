import { BACKUP_TABLES } from "../backups/tables";
import { HEALTH_TABLES } from "../health/tables";
import { ROLLOUT_TABLES } from "../rollouts/tables";
import { TOKEN_TABLES } from "../tokens/tables";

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
    ...TOKEN_TABLES,
    ...HEALTH_TABLES,
    ...BACKUP_TABLES,
    ...ROLLOUT_TABLES,
  ],
];
