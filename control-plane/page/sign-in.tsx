import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { ApiError, api, asApiError } from "./data/api";
import { useAction } from "./data/hooks";
import { changeLogin } from "./data/login";
import { Failed, Heading, Notice } from "./parts/states";

const WRONG = new ApiError(401, "That is not this service's token. Paste it again.");

async function signIn(token: string): Promise<void> {
  // Anything else cannot be sent in a header.
  if (!/^[!-~]+$/.test(token)) throw WRONG;
  await api("tenants?limit=1", { token }).catch((error: unknown) => {
    throw asApiError(error).status === 401 ? WRONG : error;
  });
  changeLogin({ token });
}

export function SignIn({ why }: { why?: "left" | "refused" }): VNode {
  const input = useRef<HTMLInputElement>(null);
  const { submit, isBusy, error } = useAction();
  useEffect(() => {
    input.current?.focus();
    input.current?.select();
  }, [error]);
  const onSubmit = submit(() => signIn(`${input.current?.value.trim()}`));
  return (
    <main class="sign-in">
      <form class="card padded stack" method="post" onSubmit={onSubmit}>
        <img src="page/icon.svg" alt="hiveforge" width={40} height={40} />
        <Heading title="Sign in" />
        {why === "left" && <p role="status">You are signed out.</p>}
        {why === "refused" && !error && <Notice tone="warn" title="The service no longer accepts your token" isAlert />}
        <Failed title="Not signed in" error={error} />
        {/* A password manager files the token under this. */}
        <input hidden autocomplete="username" value="hiveforge" />
        <div class="field">
          <label for="token">API token</label>
          {/* With no name, it is in no form submission. */}
          <input
            ref={input}
            id="token"
            type="password"
            autocomplete="current-password"
            aria-describedby="token-hint"
            required
          />
          <p id="token-hint" class="hint">
            Your own token, the value of <code>HIVEFORGE_API_TOKEN</code>, or the one that <code>hiveforge serve</code>{" "}
            showed at its first start. It is kept until you close the tab.
          </p>
        </div>
        <button class="primary" aria-disabled={isBusy}>
          Sign in
        </button>
      </form>
    </main>
  );
}
