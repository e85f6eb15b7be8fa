export const BACKUP_TABLES: string[] = [
  // A row for each tenant that is backed up on schedule, for as long as it is.
  `CREATE TABLE plane_backup_schedule (
    slug text COLLATE "C" PRIMARY KEY REFERENCES plane_tenants ON DELETE CASCADE,
    since timestamptz NOT NULL DEFAULT now(),
    due_at timestamptz NOT NULL,
    failures integer NOT NULL DEFAULT 0
  )`,
];
