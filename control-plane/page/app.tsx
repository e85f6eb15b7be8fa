import type { VNode } from "preact";
import { useErrorBoundary, useLayoutEffect } from "preact/hooks";
import type { TokenSelf } from "../tokens/views";
import type { OrderPage, TenantPage } from "../views";
import { lostSince } from "./data/api";
import { type Resource, useResource } from "./data/hooks";
import { CanChange, changeLogin, login } from "./data/login";
import { type Route, linkTo, route } from "./data/route";
import { useValue } from "./data/value";
import { Fleet } from "./fleet/fleet";
import { Orders, ordersIn } from "./fleet/orders";
import { clockTime } from "./format";
import { Empty, Heading, Loaded } from "./parts/states";
import { Rollouts } from "./rollouts/list";
import { NewRollout } from "./rollouts/new";
import { Rollout } from "./rollouts/rollout";
import { SignIn } from "./sign-in";
import { Create } from "./spec/create";
import { CLOSED_TABS, TABS, Tenant } from "./tenant/tenant";
import { Tokens } from "./tokens";

const MODES = { live: null, lab: "Lab", "dry-run": "Dry run" };

function DeadEnd({ title, advice }: { title: string; advice: string }): VNode {
  return (
    <>
      <Heading title={title} />
      <Empty title={advice}>
        <a href={linkTo("")}>Go to the fleet</a>
      </Empty>
    </>
  );
}

interface ViewProps extends Route {
  held: Resource<OrderPage>;
  self: TokenSelf;
  mode?: TenantPage["mode"];
}

function View({ path, query, held, self, mode }: ViewProps): VNode {
  const [crash] = useErrorBoundary() as [Error | undefined, unknown];
  const [section, id, tab = ""] = path;
  const isClosed = ["new", "tokens", "rollouts/new"].includes(path.slice(0, 2).join("/")) || CLOSED_TABS.includes(tab);
  if (crash) return <DeadEnd title="This view broke" advice={`Reload the page. ${crash.message}`} />;
  if (isClosed && self.access !== "full") return <DeadEnd title="Read-only" advice="This view needs a full token" />;
  if (!section) return <Fleet query={query} />;
  if (section === "orders") return <Orders held={held} />;
  if (section === "new") return <Create mode={mode} />;
  if (section === "tokens") return <Tokens self={self.name} />;
  if (section === "rollouts")
    return !id ? <Rollouts query={query} /> : id === "new" ? <NewRollout /> : <Rollout id={id} />;
  if (section === "tenants" && id && (TABS.has(tab) || tab === "edit"))
    return <Tenant slug={id} tab={tab} query={query} />;
  return <DeadEnd title="Not found" advice="There is nothing at this address" />;
}

function Console(): VNode {
  const { path, query } = useValue(route);
  const lost = useValue(lostSince);
  const mode = useResource<TenantPage>("tenants?limit=1", 60_000).data?.mode;
  const held = useResource<OrderPage>(ordersIn("held"), 10_000);
  const self = useResource<TokenSelf>("tokens/self", 60_000);
  const canChange = self.data?.access === "full";
  const view = path.slice(0, 2).join("/");
  const area = ["orders", "rollouts", "tokens"].find((each) => each === path[0]) ?? "";
  const linkProps = (to: string): object => ({
    href: linkTo(to),
    "aria-current": to === area && (to === view ? "page" : "true"),
  });
  useLayoutEffect(() => void scrollTo(0, 0), [view]);
  return (
    <>
      <header class="top">
        <div class="bar">
          <button class="skip" onClick={() => document.querySelector("h1")?.focus()}>
            Skip to the content
          </button>
          <a class="brand" href={linkTo("")} aria-label="hiveforge">
            <img src="page/icon.svg" alt="" width={24} height={24} />
            <span>hiveforge</span>
          </a>
          <nav class="tabs" aria-label="Main">
            <a {...linkProps("")}>Fleet</a>
            <a {...linkProps("rollouts")}>Rollouts</a>
            <a {...linkProps("orders")}>
              Held orders
              {!!held.data?.orders.length && (
                <span class="badge warn">{`${held.data.orders.length}${held.data.next ? "+" : ""}`}</span>
              )}
            </a>
            {canChange && <a {...linkProps("tokens")}>Tokens</a>}
          </nav>
          {self.data && !canChange && <span class="badge quiet">Read-only</span>}
          {mode && MODES[mode] && <span class="badge busy">{MODES[mode]}</span>}
          <span class={`pulse dotted ${lost === null ? "good" : "bad"}`}>
            {lost === null ? "Connected" : "Offline"}
          </span>
          <button class="plain" onClick={() => changeLogin({ token: null, why: "left" })}>
            Sign out
          </button>
        </div>
        {lost !== null && (
          <p class="lost warn" role="alert">
            <strong>Connection lost.</strong> What you see is from {clockTime(lost)}. Trying again…
          </p>
        )}
      </header>
      <main class="stack">
        <CanChange.Provider value={canChange}>
          <Loaded resource={self} what="the page">
            {(token) => <View key={view} path={path} query={query} held={held} self={token} mode={mode} />}
          </Loaded>
        </CanChange.Provider>
      </main>
    </>
  );
}

export function App(): VNode {
  const current = useValue(login);
  return current.token === null ? <SignIn why={current.why} /> : <Console key={current.token} />;
}
