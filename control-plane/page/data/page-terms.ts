/** The service's messages advise callers of its API. Here the same advice names what the page offers. */
const REWRITES: [RegExp, string][] = [
  [/, (here or with|or pass) --[a-z-]+/g, ""],
  [/pass (\?allowReplace=|--allow-replace )[\w-]+( \([^)]*\))?/g, "allow the loss of its disk"],
  [/PUT its spec with "protect": false/g, "Edit it to clear its protection"],
  [/or PUT \/tenants\/[\w-]+/g, "or edit that tenant"],
  [/POST \/tenants\/[\w-]+\/(\w+)/g, "$1"],
  [/\badopt takes it over/g, "Take it over first"],
  [/POST \/tenants builds/g, "a new tenant with its slug builds"],
  [/\. a new tenant/g, ". A new tenant"],
  [/\bPOST that tenant/g, "Create that tenant"],
  [/\b(PUT|PATCH) (its|a spec)/g, "Edit $2"],
  [/, Edit /g, ", edit "],
];

export const inPageTerms = (text: string): string =>
  REWRITES.reduce((result, [pattern, words]) => result.replace(pattern, words), text);
