import type { VNode } from "preact";
import { useErrorBoundary, useLayoutEffect } from "preact/hooks";
import type { OrderPage, TenantPage } from "../views";
import { Create } from "./create/create";
import { lostSince } from "./data/api";
import { type Resource, useResource } from "./data/hooks";
import { changeLogin, login } from "./data/login";
import { type Route, linkTo, route } from "./data/route";
import { useValue } from "./data/value";
import { Fleet } from "./fleet/fleet";
import { HELD_ORDERS, Orders } from "./fleet/orders";
import { clockTime } from "./format";
import { Empty, Heading } from "./parts/states";
import { SignIn } from "./sign-in";
import { TABS, Tenant } from "./tenant/tenant";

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

function View({ path, query, held, mode }: Route & { held: Resource<OrderPage>; mode?: TenantPage["mode"] }): VNode {
  const [crash] = useErrorBoundary() as [Error | undefined, unknown];
  const [section, slug, tab = ""] = path;
  if (crash) return <DeadEnd title="This view broke" advice={`Reload the page. ${crash.message}`} />;
  if (!section) return <Fleet query={query} />;
  if (section === "orders") return <Orders held={held} />;
  if (section === "new") return <Create mode={mode} />;
  if (section === "tenants" && slug && TABS.has(tab)) return <Tenant slug={slug} tab={tab} query={query} />;
  return <DeadEnd title="Not found" advice="There is nothing at this address" />;
}

function Console(): VNode {
  const { path, query } = useValue(route);
  const lost = useValue(lostSince);
  const mode = useResource<TenantPage>("tenants?limit=1", 60_000).data?.mode;
  const held = useResource<OrderPage>(HELD_ORDERS, 10_000);
  const view = path.slice(0, 2).join("/");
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
            <a href={linkTo("")} aria-current={view !== "orders" && (view === "" ? "page" : "true")}>
              Fleet
            </a>
            <a href={linkTo("orders")} aria-current={view === "orders" && "page"}>
              Held orders
              {!!held.data?.orders.length && (
                <span class="badge warn">{`${held.data.orders.length}${held.data.next ? "+" : ""}`}</span>
              )}
            </a>
          </nav>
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
        <View key={view} path={path} query={query} held={held} mode={mode} />
      </main>
    </>
  );
}

export function App(): VNode {
  const current = useValue(login);
  return current.token === null ? <SignIn why={current.why} /> : <Console />;
}
