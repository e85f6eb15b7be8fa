export const HEALTH_TABLES: string[] = [
  `CREATE TABLE plane_notifications (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    created_at timestamptz NOT NULL DEFAULT now(),
    body json NOT NULL
  )`,
];
