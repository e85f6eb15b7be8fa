/** Names that are well formed, but for which no public CA issues a certificate. */

/** Reserved for private use. `.test` and `.example` are left out, since the lab and the manual use them. */
const PRIVATE_ENDINGS = ["local", "localhost", "internal", "invalid", "onion", "alt", "home.arpa"];

/** The most used entries of the Public Suffix List, as each first label with its countries. Any other stays pending. */
const COUNTRIES: Record<string, string> = {
  ac: "at id il in jp kr nz th uk za",
  co: "at id il in jp ke kr nz th tz ug uk za",
  com: "ar au br cn co eg es hk mx my ng pe ph pk pl sa sg tr tw ua uy vn",
  edu: "ar au br cn co hk in mx my pl sg tr tw vn",
  net: "au br cn in nz uk",
  org: "ar au br cn il in mx nz uk za",
};

/** Why `name` cannot be a customer's domain, or undefined if it can. */
export function whyNotPublic(name: string): string | undefined {
  const ending = PRIVATE_ENDINGS.find((each) => `.${name}`.endsWith(`.${each}`));
  if (ending) return `is under .${ending}, which is not in the public DNS and gets no certificate. Give a public name.`;
  const isSuffix = Object.entries(COUNTRIES).some(([label, countries]) =>
    countries.split(" ").some((country) => name === `${label}.${country}`),
  );
  return isSuffix
    ? `is a public suffix, which no customer owns. Give the whole name, such as customer.${name}.`
    : undefined;
}
