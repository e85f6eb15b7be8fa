import type { Problem } from "../../core/errors";

/** Rewrites the flags that the library's messages name as the API's parameters. */
export function inApiTerms(text: string): string {
  return text
    .replace(/--allow-replace ([\w-]+)(?: \([^)]*Pulumi[^)]*\))?/g, "?allowReplace=$1")
    .replace("pass --rename", "take it over under its own name and base domain first");
}

export function problemsInApiTerms(problems: readonly Problem[]): Problem[] {
  return problems.map(({ path, message }) => ({ path, message: inApiTerms(message) }));
}
