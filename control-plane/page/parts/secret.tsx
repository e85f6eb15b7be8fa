import type { VNode } from "preact";
import { useState } from "preact/hooks";

/** A value to take elsewhere. A browser offers its clipboard only over HTTPS and on loopback. */
export function Secret({ what, value }: { what: string; value: string }): VNode {
  const [said, say] = useState("");
  const copy = (): void =>
    void navigator.clipboard.writeText(value).then(
      () => say("Copied"),
      () => say("Not copied. Select it instead."),
    );
  return (
    <span class="actions">
      <code class="secret">{value}</code>
      {isSecureContext && (
        <button type="button" aria-label={`Copy ${what}`} onClick={copy}>
          Copy
        </button>
      )}
      <small role="status">{said}</small>
    </span>
  );
}
