import { Redactor } from "../../audit/redact";
import type { Environment } from "../../core/home";
import type { FilePreview } from "./types";

const SECRET_VARIABLE = /(TOKEN|SECRET|PASSWORD|PASSPHRASE|AUDIT_KEY|ACCESS_KEY)$/;
/** A shorter one, such as a database's password `postgres`, would be masked in every file that has the word. */
const SHORTEST = 9;

/** Masks the secrets of the environment, which an error of the engine's or of a backend's might repeat. */
export function redactorFor(env: Environment): Redactor {
  const values = Object.entries(env).flatMap(([name, value = ""]) =>
    SECRET_VARIABLE.test(name) ? [value] : (/^[\w+]+:\/\/[^:/@]*:(.+)@/.exec(value)?.slice(1) ?? []),
  );
  return new Redactor(values.filter((value) => value.length >= SHORTEST));
}

/** The same preview, with every free text masked. The phases were masked before they were compared. */
export function masked<Preview extends Omit<FilePreview, "file">>(preview: Preview, redactor: Redactor): Preview {
  const mask = (text: string): string => redactor.text(text);
  return {
    ...preview,
    name: preview.name && mask(preview.name),
    error: preview.error && mask(preview.error),
    refusals: preview.refusals.map(({ path, message }) => ({ path: mask(path), message: mask(message) })),
    dangers: preview.dangers.map((danger) => ({ ...danger, message: mask(danger.message) })),
    resources: preview.resources.map((resource) => ({ ...resource, diff: mask(resource.diff) })),
    warnings: preview.warnings.map(mask),
  };
}
