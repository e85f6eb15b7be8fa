/** Between the API's names and the plugin's, at any depth. */
import { plain, type Props } from "../../protocol/values";

function renamed(value: unknown, rename: (key: string) => string): unknown {
  if (Array.isArray(value)) return value.map((item) => renamed(item, rename));
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [rename(key), renamed(inner, rename)]));
}

export const camelCased = (value: object): Props =>
  plain(renamed(value, (key) => key.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase())) as Props);

export const snakeCased = (value: object): Props =>
  renamed(value, (key) => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)) as Props;
