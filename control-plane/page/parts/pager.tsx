import type { VNode } from "preact";

interface Props {
  summary: string;
  /** A link is false when there is no such page. */
  links: Record<string, string | false>;
}

export function Pager({ summary, links }: Props): VNode {
  return (
    <nav class="pager" aria-label="Pages">
      <span class="muted" role="status">
        {summary}
      </span>
      {Object.values(links).some(Boolean) &&
        Object.entries(links).map(([label, link]) => (
          <a
            key={label}
            class="button"
            role="link"
            href={link || undefined}
            aria-disabled={!link}
            onClick={() => link && scrollTo(0, 0)}
          >
            {label}
          </a>
        ))}
    </nav>
  );
}
