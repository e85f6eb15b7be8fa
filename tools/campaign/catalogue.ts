/** Every scenario of the campaign. The seed decides the rest of a case; see plan.ts. */
import type { PhaseName } from "../../host/phases";
import { MOVE_STEPS, type MoveStep } from "../../tenants/move/types";
import { REKEY_STEPS } from "../../tenants/rekey/types";
import { REQUESTS, type RequestName } from "./requests";
import {
  API_FAULTS,
  type Activity,
  type FaultName,
  type Moment,
  type Operation,
  RELEASE_STEPS,
  SIGNALS,
  type Scenario,
} from "./types";

const OUTSET: Moment = { at: "outset" };
const after = (phase: PhaseName): Moment => ({ at: "after", phase });
const within = (phase: Extract<Moment, { at: "within" }>["phase"], activity?: Activity): Moment => ({
  at: "within",
  phase,
  activity,
});
const request = (name: RequestName): Moment => ({ at: "request", request: name });
const requests = (pattern: RegExp): Moment[] =>
  (Object.keys(REQUESTS) as RequestName[]).filter((name) => pattern.test(name)).map(request);

function scenarios(world: Pick<Scenario, "onGuest" | "inDatabase">) {
  return (operation: Operation, faults: readonly FaultName[], moments: Moment[]): Scenario[] =>
    faults.flatMap((fault) =>
      moments.map((moment) => {
        const service = moment.at === "request" ? REQUESTS[moment.request].service : undefined;
        const cloud = service === "linode" || service === "hetzner" ? service : undefined;
        return { ...world, operation, fault, moment, cloud };
      }),
    );
}
const guestless = scenarios({ onGuest: false });
const inDatabase = scenarios({ onGuest: false, inDatabase: true });
const onGuest = scenarios({ onGuest: true });

/** A server without a guest has the role `vpn`, which has no `tls` phase. */
const AFTER_READY: PhaseName[] = ["system", "packages", "hardening", "services", "healthcheck"];
const BEFORE_ANOTHER: PhaseName[] = ["ready", "system", "packages", "hardening", "services"];
const KILLS: FaultName[] = ["sigkill-command", "sigkill-engine"];
const INTERRUPTS: FaultName[] = ["sigint-command", "sigint-engine"];

export const GUESTLESS: Scenario[] = [
  ...guestless("create", SIGNALS, [{ at: "engine" }, within("ready"), after("ready"), ...AFTER_READY.map(after)]),
  ...guestless("create", SIGNALS, requests(/create-(instance|record)/)),
  ...guestless("create", KILLS, requests(/create-(firewall|key)/)),
  ...guestless("create", API_FAULTS, requests(/create-/)),
  ...guestless("create", ["api-500"], requests(/check-token|read-instance|cloudflare-list/)),
  ...guestless("create", ["cut-ssh"], [within("ready"), within("packages"), within("healthcheck")]),
  ...guestless("create", ["cut-ssh"], BEFORE_ANOTHER.map(after)),
  ...guestless("create", ["full-local-disk"], [OUTSET, after("ready"), ...requests(/create-instance/)]),
  ...guestless("create", ["full-audit-disk"], [within("ready"), after("system"), after("hardening")]),
  ...guestless("create", ["full-state-disk"], [after("packages"), after("services"), after("healthcheck")]),
  ...guestless("create", ["full-state-disk"], requests(/create-instance/)),

  ...guestless(
    "repair",
    SIGNALS,
    AFTER_READY.map((phase) => within(phase)),
  ),
  ...guestless("repair", ["cut-ssh"], [within("system"), within("hardening"), within("services")]),
  ...guestless("repair", ["full-local-disk", "full-audit-disk", "full-state-disk"], [within("system")]),
  ...guestless("repair", ["full-audit-disk"], [within("packages"), within("healthcheck")]),
  ...guestless("repair", ["full-state-disk"], [within("hardening"), within("services")]),
  ...guestless("open-port", [...API_FAULTS, "sigkill-engine"], requests(/set-rules/)),
  ...guestless("resize", [...API_FAULTS, "sigkill-command"], requests(/resize/)),
  ...guestless("replace", ["lost-reply"], requests(/(create|delete)-instance/)),
  ...guestless("replace", ["sigkill-engine"], requests(/delete-instance/)),
  ...guestless("replace", API_FAULTS, requests(/change-record/)),

  ...guestless("destroy", API_FAULTS, requests(/delete-/)),
  ...guestless("destroy", ["api-500"], requests(/-list/)),
  ...guestless("destroy", KILLS, requests(/delete-(instance|record)/)),
  ...guestless("destroy", INTERRUPTS, requests(/delete-instance/)),
  ...guestless("destroy", ["full-local-disk"], [OUTSET, request("cloudflare-delete-record")]),
  ...guestless("destroy", ["full-state-disk"], requests(/delete-instance/)),
];

const AT_EACH_REKEY_STEP = Object.entries(REKEY_STEPS).map(([step, text]): Moment => ({ at: "step", step, text }));

/** The life of one tenant. The repair and the destroy show that the engine still opens its stack. */
export const REKEYS: Scenario[] = [
  ...guestless("create", ["sigkill-command"], [within("system")]),
  ...guestless("rekey", ["sigkill-command", "sigint-command", "full-local-disk"], AT_EACH_REKEY_STEP),
  ...guestless("repair", ["sigkill-engine"], [after("system")]),
  ...guestless("destroy", ["sigkill-command"], [{ at: "engine" }]),
];

/** Each list is the life of one tenant without a guest. */
export const IN_DATABASE: Scenario[][] = [
  [
    ...inDatabase("create", ["sigkill-command"], [request("linode-create-instance")]),
    ...inDatabase("repair", [...SIGNALS, "cut-database"], [within("hardening")]),
    ...inDatabase("open-port", ["cut-database"], [request("linode-set-rules")]),
    ...inDatabase("destroy", ["sigkill-engine"], [request("linode-delete-instance")]),
  ],
  [
    ...inDatabase("create", ["cut-database"], [request("hetzner-create-instance")]),
    ...inDatabase("resize", ["sigkill-command"], [request("hetzner-resize")]),
    ...inDatabase("replace", ["cut-database"], [request("hetzner-delete-instance")]),
    ...inDatabase("repair", ["cut-database"], [{ at: "engine" }, after("healthcheck")]),
    ...inDatabase("destroy", ["cut-database"], [request("hetzner-delete-instance")]),
  ],
  [
    ...inDatabase("create", ["cut-database"], [after("services")]),
    ...inDatabase("rekey", ["sigkill-command"], AT_EACH_REKEY_STEP),
    ...inDatabase("repair", ["sigkill-engine"], [after("system")]),
    ...inDatabase("destroy", ["sigkill-command"], [request("cloudflare-delete-record")]),
  ],
  [...inDatabase("create", ["sigkill-engine"], [request("hetzner-create-instance")])],
  [...inDatabase("create", ["lost-reply"], [request("linode-create-instance")])],
];

const TAKING: Moment = { at: "step", step: "take", text: "Taking the spare" };
const [HANDOVER, CATCH_UP] = [within("handover"), within("catch-up")];

/** Each is the whole life of a spare and of its tenant. */
export const SPARES: Scenario[] = [
  ...guestless("fill", ["sigkill-command"], [{ at: "engine" }, ...requests(/create-(key|instance)/)]),
  ...guestless("fill", ["sigkill-command"], [within("ready"), within("healthcheck")]),
  ...guestless("fill", ["sigkill-engine", "sigint-command"], [within("hardening")]),
  ...guestless("take", ["sigkill-command"], [TAKING, HANDOVER, CATCH_UP, { at: "engine" }, after("ready")]),
  ...guestless("take", ["sigint-command", "cut-ssh", "full-state-disk"], [HANDOVER]),
  ...guestless("take", ["sigkill-engine"], [after("hardening")]),
  ...inDatabase("fill", ["cut-database"], [within("hardening")]),
  ...inDatabase("take", ["sigkill-command", "cut-database"], [HANDOVER]),
];

const FIRST_BOOT = within("ready", "dpkg");
const INSTALLING = within("packages", "dpkg");
const MOVING = within("hardening", "sshd-move");
const RELEASING = RELEASE_STEPS.map((step) => within("services", step));
const moveStep = (step: MoveStep): Moment => ({ at: "step", step, text: ` ${step} started` });
const [EARLY, LATE] = [
  MOVE_STEPS.slice(0, MOVE_STEPS.indexOf("point-dns")),
  MOVE_STEPS.slice(MOVE_STEPS.indexOf("point-dns")),
];

/** Each list is the life of one tenant. */
export const ON_GUESTS: { role: "vpn" | "all-in-one"; scenarios: Scenario[] }[] = [
  {
    role: "vpn",
    scenarios: [
      ...onGuest("create", ["sigkill-command"], [FIRST_BOOT]),
      ...onGuest("move-sshd", ["reboot", "cut-ssh", "sigkill-engine"], [MOVING]),
      ...onGuest("destroy", ["lost-reply"], [request("linode-delete-instance")]),
    ],
  },
  {
    role: "all-in-one",
    scenarios: [
      ...onGuest("create", ["acme-429"], [OUTSET]),
      ...onGuest("new-env", ["reboot", "full-server-disk"], [within("services")]),
      ...onGuest("recertify", ["cut-ssh"], [within("tls")]),
      ...onGuest("destroy", ["sigkill-engine"], [request("hetzner-delete-instance")]),
    ],
  },
  {
    role: "vpn",
    scenarios: [
      ...onGuest("create", ["apt-lock"], [after("ready")]),
      ...onGuest("reinstall", ["reboot", "full-server-disk", "cut-ssh", "sigint-command"], [INSTALLING]),
      ...onGuest("destroy", ["api-500"], [request("hetzner-delete-instance")]),
    ],
  },
  {
    role: "all-in-one",
    scenarios: [
      ...onGuest("create", ["slow-dns"], [after("services")]),
      ...onGuest("recertify", ["sigint-command", "sigkill-engine"], [within("tls")]),
      ...onGuest("repair", ["reboot"], [after("tls")]),
      ...onGuest("destroy", ["sigkill-command"], [request("linode-delete-instance")]),
    ],
  },
  {
    role: "vpn",
    scenarios: [
      ...onGuest("create", ["reboot"], [FIRST_BOOT]),
      ...onGuest("move-sshd", ["sigint-command", "full-server-disk"], [MOVING]),
      ...onGuest("move-sshd", ["reboot"], [after("hardening")]),
      ...onGuest("destroy", ["sigint-engine"], [request("hetzner-delete-instance")]),
    ],
  },
  {
    role: "all-in-one",
    scenarios: [
      ...onGuest("create", ["sigkill-command"], [after("tls")]),
      ...onGuest("recertify", ["acme-500"], [OUTSET]),
      ...onGuest("new-env", ["sigint-engine"], [within("services")]),
      ...onGuest("destroy", ["api-429"], [request("linode-delete-instance")]),
    ],
  },
  {
    role: "vpn",
    scenarios: [
      ...onGuest("create", ["lost-reply"], [request("hetzner-create-instance")]),
      ...onGuest("reinstall", ["apt-lock"], [after("system")]),
      ...onGuest("repair", ["reboot"], [within("system"), after("packages")]),
      ...onGuest("move-sshd", ["sigkill-command"], [MOVING]),
      ...onGuest("destroy", ["full-local-disk"], [request("hetzner-delete-instance")]),
    ],
  },
  {
    role: "vpn",
    scenarios: [
      ...onGuest("create", ["full-server-disk"], [FIRST_BOOT]),
      ...onGuest("move-sshd", ["full-local-disk"], [MOVING]),
      ...onGuest("reinstall", ["sigkill-engine"], [INSTALLING]),
      ...onGuest("repair", ["cut-ssh"], [within("hardening")]),
      ...onGuest("destroy", ["sigint-command"], [request("linode-delete-instance")]),
    ],
  },
  {
    role: "all-in-one",
    scenarios: [
      ...onGuest("create", ["sigint-command"], [after("tls")]),
      ...onGuest("repair", ["sigint-engine", "sigkill-engine", "cut-ssh", "full-local-disk"], [after("tls")]),
      ...onGuest("recertify", ["sigkill-command", "sigint-engine", "reboot", "full-local-disk"], [within("tls")]),
      ...onGuest("destroy", ["lost-reply"], [request("hetzner-delete-instance")]),
    ],
  },
  {
    role: "all-in-one",
    scenarios: [
      ...onGuest("create", ["reboot"], [after("ready")]),
      ...onGuest("new-env", ["reboot"], [after("services")]),
      ...onGuest("repair", ["reboot"], [after("system"), within("healthcheck"), after("healthcheck")]),
      ...onGuest("reinstall", ["apt-lock"], [within("system")]),
      ...onGuest("destroy", ["api-500"], [request("linode-delete-instance")]),
    ],
  },
  {
    role: "all-in-one",
    scenarios: [
      ...onGuest("create", ["full-server-disk"], [after("ready")]),
      ...onGuest("reinstall", ["full-server-disk"], [within("system"), after("system")]),
      ...onGuest("recertify", ["full-server-disk"], [after("packages"), after("hardening"), after("services")]),
      ...onGuest("recertify", ["full-server-disk"], [within("tls")]),
      ...onGuest("destroy", ["api-429"], [request("hetzner-delete-instance")]),
    ],
  },
  {
    role: "all-in-one",
    scenarios: [
      ...onGuest("create", ["reboot"], [within("services", "replaced")]),
      ...onGuest("new-env", ["sigkill-command", "reboot"], RELEASING),
      ...onGuest("new-env", ["sigint-command"], [within("services", "holding")]),
      ...onGuest("destroy", ["sigkill-engine"], [request("linode-delete-instance")]),
    ],
  },
  {
    role: "all-in-one",
    scenarios: [
      ...onGuest("create", ["sigkill-engine"], [after("services")]),
      ...onGuest("move", ["sigkill-command"], EARLY.map(moveStep)),
      ...onGuest("destroy", ["sigkill-command"], [{ at: "engine" }]),
    ],
  },
  {
    role: "all-in-one",
    scenarios: [
      ...onGuest("create", ["sigkill-engine"], [after("hardening")]),
      ...onGuest("abandoned-move", ["sigkill-command"], [moveStep("seed"), moveStep("commit")]),
      ...onGuest("abandoned-move", ["sigint-command"], [moveStep("commit")]),
      ...onGuest("move", ["sigkill-command"], LATE.map(moveStep)),
      ...onGuest("destroy", ["sigkill-engine"], [{ at: "engine" }]),
    ],
  },
];
