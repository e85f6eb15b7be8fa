import type { MigrationPlan } from "./migrate";

/** The setting by which a connection says under which tenant lock it writes. */
export const FENCE_SETTING = "hiveforge.lock";
/** What a write under a lock that has been lost fails with. */
const FENCED = "HF001";

export function libraryTables(schema: string): MigrationPlan {
  return { schema, owner: "library", migrations: MIGRATIONS };
}

const MIGRATIONS: MigrationPlan["migrations"] = [
  [
    // Check values, which identify the installation's passphrase and audit key without revealing them.
    "CREATE TABLE key_checks (name text PRIMARY KEY, value text NOT NULL)",

    "CREATE TABLE audit_chains (tenant text, dry_run boolean, checkpoint text, PRIMARY KEY (tenant, dry_run))",
    // A line is the text that was signed, which jsonb would not keep.
    `CREATE TABLE audit_records (
      tenant text, dry_run boolean, seq integer, line text NOT NULL, PRIMARY KEY (tenant, dry_run, seq))`,

    `CREATE TABLE tenant_locks (
      tenant text PRIMARY KEY, token text NOT NULL UNIQUE, holder json NOT NULL, heard_at timestamptz NOT NULL)`,
    // The share lock makes a takeover wait for a write that has passed this check.
    `CREATE FUNCTION require_lock(wanted text) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
    BEGIN
      PERFORM FROM tenant_locks WHERE token = wanted FOR KEY SHARE;
      IF NOT FOUND THEN RAISE 'this run has lost its lock on the tenant' USING ERRCODE = '${FENCED}'; END IF;
    END $$`,

    // The engine's own table, as its backend would make it, with the lock that each row was first written under.
    `CREATE TABLE pulumi_state (
      key text PRIMARY KEY, data json NOT NULL, updated_at timestamptz NOT NULL DEFAULT now(),
      lock_token text DEFAULT nullif(current_setting('${FENCE_SETTING}', true), ''))`,
    "CREATE INDEX pulumi_state_key_prefix_idx ON pulumi_state (key text_pattern_ops)",
    `CREATE FUNCTION fence() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
    BEGIN
      PERFORM require_lock(current_setting('${FENCE_SETTING}'));
      RETURN NULL;
    END $$`,
    `CREATE TRIGGER fence BEFORE INSERT OR UPDATE OR DELETE ON pulumi_state FOR EACH STATEMENT
      WHEN (current_setting('${FENCE_SETTING}', true) <> '') EXECUTE FUNCTION fence()`,
  ],
  [
    "CREATE TABLE tenant_records (tenant text PRIMARY KEY, record text NOT NULL)",
    // A record holds the verdict on its tenant's log, which an edit of that log makes void.
    `CREATE FUNCTION forget_record() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
    BEGIN
      DELETE FROM tenant_records WHERE tenant = OLD.tenant;
      RETURN NULL;
    END $$`,
    "CREATE TRIGGER forget_record AFTER UPDATE OR DELETE ON audit_records FOR EACH ROW EXECUTE FUNCTION forget_record()",
  ],
];
