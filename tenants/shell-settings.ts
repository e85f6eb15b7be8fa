import { join } from "node:path";
import { replaceFile } from "../core/files";
import { type Environment, homeOf, privateFolder } from "../core/home";
import { Database } from "../database/database";
import { pulumiSettings } from "../engine/settings";
import { passwordFileLine } from "../engine/storage/postgres-settings";
import { prepareStorage } from "./shared/database-keys";

/** The variables for plain Pulumi. A database's password goes into a private file, so that it is never printed. */
export async function shellSettings(env: Environment): Promise<Record<string, string>> {
  await prepareStorage(env);
  const settings = Database.of(env)?.settings;
  if (!settings?.password || settings.password === env.PGPASSWORD) return pulumiSettings(env);
  const path = join(privateFolder(homeOf(env)), "pgpass");
  replaceFile(path, passwordFileLine(settings));
  // Another database's password in the variable would win over the file.
  return { ...pulumiSettings(env), PGPASSFILE: path, ...(env.PGPASSWORD && { PGPASSWORD: "" }) };
}
