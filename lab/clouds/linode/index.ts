import { z } from "zod";
import { found, type Api } from "../api";
import type { Machines } from "../world";
import { Account, INTERFACE_SETTINGS } from "./account";
import { catalogRoutes } from "./catalog";
import { list, parse } from "./conventions";
import { firewallRoutes } from "./firewalls";
import { imageRoutes } from "./images";
import { instanceRoutes } from "./instances";
import { powerRoutes } from "./power";
import { authorize, scopesOf } from "./scopes";
import { settingRoutes } from "./settings";
import { storageRoutes } from "./storage";

const accountEdit = z.object({ interfaces_for_new_linodes: z.enum(INTERFACE_SETTINGS) }).partial();

export function linodeApi(token: string, machines: Machines): Api {
  const account = new Account(machines);
  return {
    service: "linode",
    prefix: /^\/v4(beta)?(?=\/)/,
    errorBody: (_, reason) => ({ errors: [{ reason }] }),
    admit: (call) => authorize(call, token),
    routes: {
      "GET /profile": (call) => ({
        headers: { "x-oauth-scopes": `${scopesOf(call, token)?.join(" ")}` },
        body: { uid: 1, username: "lab", email: "lab@example.test", restricted: false },
      }),
      "GET /account/settings": () => ({ body: account.settings }),
      "PUT /account/settings": ({ body }) => ({ body: Object.assign(account.settings, parse(accountEdit, body)) }),
      "GET /account/events": (call) => list(call, account.events),
      "GET /account/events/*": (_, id) => ({ body: found(account.events.find((event) => event.id === Number(id))) }),
      ...catalogRoutes(),
      ...instanceRoutes(account),
      ...powerRoutes(account),
      ...settingRoutes(account),
      ...storageRoutes(account),
      ...imageRoutes(account, token),
      ...firewallRoutes(account),
    },
  };
}
