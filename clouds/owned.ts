/** Something that a cloud's own listing shows as one tenant's. */
export interface Owned {
  cloud: string;
  kind: "instance" | "firewall" | "key" | "record";
  id: string;
  label: string;
  /** The id in its tenant's mark, unless someone has taken that off. */
  tenantId?: string;
  /** Only for a DNS record. */
  record?: { content: string; point(address: string): Promise<void> };
  remove(): Promise<void>;
}
