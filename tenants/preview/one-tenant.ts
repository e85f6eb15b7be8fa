import type { Redactor } from "../../audit/redact";
import { createdServers } from "../../clouds";
import { takenNames } from "../../components/dynamic/domain-claims";
import { clashesWithAdded } from "../../components/dynamic/vpn-peers";
import { DEFAULT_TENANT_NAME } from "../../components/resource-names";
import { InputError, messageOf, refuseAny, throwIfAborted } from "../../core/errors";
import { checkUserData } from "../../host/cloud-init";
import { composeNotices } from "../../spec/compose/notices";
import { type SpecRequest, keepDefaults, parseRequest, withoutDefaults } from "../../spec/defaults";
import { secretsOf } from "../../spec/mask";
import { noticesOf } from "../../spec/notices";
import type { ParseOptions, TenantInput } from "../../spec/parse";
import { withStoredSecrets } from "../../spec/stored-secrets";
import type { TenantSpec } from "../../spec/types";
import { PriceList } from "../cost";
import { type Session, refuseIfShared, runOwner, withSession } from "../shared/session";
import { TenantState } from "../stack/state";
import { type SpecSource, undoneApiEdits } from "../up/api-edits";
import { checkEnrollment } from "../up/enrollment-checks";
import { editProblems, problemsForReview } from "../up/preflight";
import { findVanished } from "../up/reconcile";
import { costChange } from "./cost";
import { dangersOf, destruction, unforeseenDangers } from "./data-loss";
import { plan } from "./engine-plan";
import { masked, redactorFor } from "./mask-secrets";
import { phaseChanges } from "./phases";
import { actionsOf, inOrder, resourceChanges } from "./resources";
import type { PreviewOptions, TenantPreview } from "./types";
import { formerServices } from "./former-services";
import { withdrawnSecrets } from "./withdrawn-secret-warnings";

export const NOTHING = { refusals: [], error: null, dangers: [], resources: [], phases: [], cost: null, warnings: [] };

/** A spec for a preview, which does without the secrets that it cannot read. */
export interface PreviewRequest extends SpecRequest {
  /** Each of those secrets' keys, with where it is kept. */
  unread?: string[];
  source?: SpecSource;
}

export function parseForPreview(input: unknown, options: ParseOptions): PreviewRequest {
  const unread: string[] = [];
  const request = parseRequest(input, {
    ...options,
    onUnreadSecret: (path, kept) => unread.push(`${path} (${"fromEnv" in kept ? `$${kept.fromEnv}` : kept.fromFile})`),
  });
  return { ...request, unread, source: "file" };
}

/** Has `fill` complete a preview. Whatever it had found out when it failed, such as a danger, is kept. */
function assemble(
  { slug, name }: Pick<TenantSpec, "slug" | "name">,
  options: PreviewOptions,
  fill: (session: Session, preview: TenantPreview, redactor: Redactor) => Promise<void>,
): Promise<TenantPreview> {
  return withSession({ ...options, slug }, async (session) => {
    const preview: TenantPreview = { slug, name, status: "unchanged", ...structuredClone(NOTHING) };
    const redactor = redactorFor(session.env);
    try {
      await fill(session, preview, redactor);
      const owner = await runOwner(slug, session.env, session.database);
      if (owner) preview.warnings.push(`${owner} is changing this tenant now. Preview it again afterwards.`);
    } catch (error) {
      throwIfAborted(session.signal);
      if (error instanceof InputError) preview.refusals.push(...error.problems);
      else preview.error = messageOf(error);
    }
    const servers = [preview.cost?.before, preview.cost?.after].flatMap((cost) => cost?.servers ?? []);
    preview.warnings.push(
      ...new Set(servers.flatMap(({ reason }) => (reason ? `A price is not known. ${reason}` : []))),
    );
    if (preview.error) preview.status = "failed";
    else if (preview.refusals.length > 0) preview.status = "refused";
    return masked(preview, redactor);
  });
}

/**
 * Previews a spec that is already checked.
 * @param amongOthers Whether `allowReplace` may also name the servers of other tenants.
 */
export function previewSpec(
  { spec: given, defaulted, origins, warnings = [], unread = [], source }: PreviewRequest,
  options: PreviewOptions,
  amongOthers = false,
): Promise<TenantPreview> {
  return assemble(given, options, async (session, preview, redactor) => {
    redactor.add(secretsOf(given));
    const stack = await session.stacks.find(given.slug);
    const state = (await stack?.read()) ?? new TenantState();
    const built = state.builtPlacement?.servers ?? [];
    const spec = keepDefaults(withStoredSecrets(given, state.spec), defaulted, built);
    if (unread.length > 0) {
      const assumption = "Those that the tenant has are taken to be unchanged, and `up` will need them all";
      preview.warnings.push(`These secrets were not read: ${unread.join(", ")}. ${assumption}.`);
    }
    for (const old of [state.spec, state.healthySpec]) if (old) redactor.add(secretsOf(old));
    redactor.add(state.keyring?.values ?? []);
    if (stack) refuseIfShared(stack, state);

    const isOwn = (label: string): boolean => [...spec.servers, ...built].some((server) => server.label === label);
    const named = (options.allowReplace ?? []).filter((label) => !amongOthers || isOwn(label));
    const flags = { allowReplace: named, rename: options.rename ?? false };
    preview.refusals.push(...editProblems(spec, state, flags));
    // The stack may be another customer's, and a diff against it would mislead.
    if (preview.refusals.some(({ path }) => path === "slug")) return;
    preview.dangers = dangersOf(spec, state);
    preview.cost = await costChange(state, createdServers(spec), options.prices ?? new PriceList(session.env));
    preview.warnings.push(...checkUserData(spec, origins), ...withdrawnSecrets(spec, state));
    preview.warnings.push(...formerServices(state.healthySpec, spec));
    preview.warnings.push(...warnings, ...(state.healthySpec ? composeNotices(spec) : noticesOf(spec)));
    const undone = source === "file" ? await undoneApiEdits(session, state, spec) : [];
    preview.warnings.push(...undone.map(({ path, message }) => `The run would be refused: ${path} ${message}`));
    // Only warnings: the enrollment window is opened later, for the run, and a reviewer's machine may not know the nodes.
    for (const { message } of (await checkEnrollment(spec, state, flags.allowReplace, session.env)).problems) {
      preview.warnings.push(`From this machine, the run would be refused now: ${message}`);
    }

    const { env, signal } = session;
    const review = { env, signal, allowReplace: named, isUntrusted: options.confineTo !== undefined };
    refuseAny([
      ...clashesWithAdded(spec.vpn.peers, state.dynamic("Peers")?.added ?? []),
      ...(await takenNames(session.backend, spec, state.placement)),
      ...(await problemsForReview(spec, state, review)),
    ]);
    const vanished = await findVanished(session, spec, state, flags.allowReplace);
    // A replacement that lacks only its flag is shown in full, since that is what a reviewer has to decide on.
    const allowReplace = preview.dangers.flatMap(({ kind, server }) => (kind !== "moved" && server ? server : []));
    if (editProblems(spec, state, { ...flags, allowReplace }).length > 0) return;

    const run = { allowReplace, refresh: vanished.length > 0, signal: session.signal };
    const steps = await plan(session, stack, withoutDefaults({ spec, defaulted }, state.spec?.servers ?? []), run);
    preview.resources = resourceChanges(steps, state.name ?? DEFAULT_TENANT_NAME);
    preview.dangers.push(...unforeseenDangers(preview.resources, preview.dangers));
    const isNew = (server: string): boolean =>
      preview.resources.some(
        ({ kind, label, action }) => kind === "instance" && label === server && action !== "update",
      );
    preview.phases = phaseChanges(steps, spec, state, isNew, redactor);
    if (state.suspendedAt && preview.phases.some(({ phase }) => phase === "services")) {
      preview.warnings.push("It is suspended, and stays so. What changes in its app takes effect at the resume.");
    }
    if (actionsOf(steps).size > 0) preview.status = stack ? "update" : "create";
  });
}

/**
 * What `provisionTenant` would do with a spec, by the engine's own preview. It stores nothing, takes no lock, and needs
 * neither SSH nor the audit log. An edit that would be refused resolves too, as does a preview that fails.
 * @throws InputError if the spec itself is bad, and AbortError.
 */
export async function previewTenant(
  input: TenantInput | unknown,
  options: PreviewOptions = {},
): Promise<TenantPreview> {
  const { folder, env, confineTo } = options;
  return previewSpec(parseForPreview(input, { folder, env, confineTo }), options);
}

/** What `destroyTenant` would do. It reads the stack alone, since all that is in it goes. */
export function previewRemoval(
  tenant: Pick<TenantSpec, "slug" | "name">,
  options: PreviewOptions,
): Promise<TenantPreview> {
  return assemble(tenant, options, async (session, preview) => {
    const { slug } = tenant;
    // Said first, in case the stack cannot be read.
    preview.dangers = [
      { kind: "destroyed", message: `No file has the tenant ${slug} any more. Destroying it deletes its data.` },
    ];
    const state = await session.stacks.state(slug);
    if (!state) {
      preview.dangers = [];
      preview.warnings.push("Its file is gone, and it has no stack, so there is nothing to destroy.");
      return;
    }
    preview.status = "destroy";
    preview.dangers = [destruction(slug, state)];
    preview.resources = inOrder(
      state.tracked.map(({ cloud, kind, label, server }) => {
        return { action: "delete", cloud, kind, diff: "", label: kind === "record" ? label : server };
      }),
    );
    preview.cost = await costChange(state, [], options.prices ?? new PriceList(session.env));
    if (state.isShared)
      throw InputError.at("slug", "Its stack holds other resources too. Destroy it with the program that made it.");
    if (state.isProtected) {
      throw InputError.at(
        "protect",
        `${slug} is protected. Apply \`protect: false\` first, and delete the file after that.`,
      );
    }
  });
}
