import { afterAll, beforeAll, describe, it } from "vitest";
import { type Postgres, type TestDatabase, postgresUnavailable, startPostgres } from "../../lab/postgres";

export type { TestDatabase };

/** A suite with a server of its own. Where there can be none it is skipped with the reason, but under CI it fails. */
export function describePostgres(name: string, define: (newDatabase: () => Promise<TestDatabase>) => void): void {
  const obstacle = postgresUnavailable();
  describe(name, () => {
    if (obstacle) {
      return it("needs PostgreSQL", ({ skip }) => {
        if (process.env.CI) throw new Error(`CI may not skip these tests, and ${obstacle}.`);
        console.warn(`Skipped "${name}": ${obstacle}.`);
        skip(obstacle);
      });
    }
    let server: Postgres | undefined;
    beforeAll(async () => void (server = await startPostgres()));
    afterAll(() => server?.stop());
    define(() => server!.createDatabase());
  });
}
