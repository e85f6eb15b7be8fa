/** The service's messages advise callers of its API. Here the same advice names what the page offers. */
const REWRITES: [RegExp, string][] = [
  [/ GET \/[\w/-]+ lists [^.]*\./g, ""],
  [/pass \?allowReplace=[\w-]+/g, "allow the loss of its disk"],
  [/PUT its spec with "protect": false/g, "Edit it to clear its protection"],
  [/or PUT \/tenants\/[\w-]+\./g, "or edit that tenant."],
  [/take it over, PUT its spec/g, "take it over, edit it"],
  [/PUT a spec to match/g, "edit it to match"],
  [/PATCH its expiresAt/g, "Edit its expiry"],
  [/DELETE \/tenants\/[\w-]+\?backup=false/g, "destroy it with no backup"],
  [/POST \/tenants\/[\w-]+\/adopt takes it over/g, "Take it over first"],
  [/POST \/tenants builds it anew/g, '"New tenant" builds it anew'],
  [/POST that tenant anew/g, "Create that tenant anew"],
];

export const inPageTerms = (text: string): string =>
  REWRITES.reduce((result, [pattern, words]) => result.replace(pattern, words), text);
