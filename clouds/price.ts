/** A monthly price, before tax. */
export interface Price {
  amount: number;
  /** As in ISO 4217, such as `USD`. */
  currency: string;
}
