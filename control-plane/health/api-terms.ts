import type { Finding } from "../../tenants/check/findings";

/** Names routes where a finding names commands. */
export function findingInApiTerms(slug: string, finding: Finding): Finding {
  const tenant = `/tenants/${slug}`;
  const fix = finding.fix
    .replace(/`hiveforge up FILE --allow-replace ([\w-]+)`/g, `\`PUT ${tenant}?allowReplace=$1\``)
    .replace(/`hiveforge up FILE( --repair)?`/g, `\`POST ${tenant}/repair\``)
    .replace(/`hiveforge reboot [^`]*`/g, `\`POST ${tenant}/reboot\``)
    .replace(/\b([Rr])un `POST/g, (_, initial: string) => `${initial === "R" ? "S" : "s"}end \`POST`);
  return { ...finding, fix, detail: finding.detail.replace(" Run: hiveforge reboot", "") };
}
