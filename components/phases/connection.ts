import type { types } from "@pulumi/command";
import type { Login } from "../../ssh/client";
import { isRealUpdate } from "../tenant-context";

const DIAL_SECONDS = 10;

/**
 * A Command's `connection`. The plugin goes through a jump host by itself, but is never given the operator's agent:
 * such a login goes by the relay. The stack ignores changes to `connection`, so the relay's new port is no diff.
 */
export async function connectionOf(login: Login, dialErrorLimit: number): Promise<types.input.remote.ConnectionArgs> {
  const needsRelay = Boolean(login.agentKey ?? login.jump?.agentKey) && isRealUpdate();
  const { host, port, user, privateKey, password, hostKey, jump } = needsRelay
    ? await (await import("../../ssh/relay.js")).relayed(login)
    : login;
  return {
    ...{ host, port, user, privateKey, hostKey, dialErrorLimit, perDialTimeout: DIAL_SECONDS },
    password: privateKey ? undefined : password,
    proxy: jump && {
      ...{ host: jump.host, port: jump.port, user: jump.user, privateKey: jump.privateKey, hostKey: jump.hostKey },
      perDialTimeout: DIAL_SECONDS,
    },
  };
}
