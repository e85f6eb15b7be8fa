export interface DnsRecord {
  name: string;
  type: "A" | "AAAA" | "NS";
  content: string;
  /** Only if an operator has put it behind Cloudflare's proxy, whose addresses are then served in its place. */
  proxied?: true;
}
