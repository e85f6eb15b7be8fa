import { type IndexedStack, indexStacks } from "../../components/stack-index";
import { HiveforgeError, InputError, messageOf } from "../../core/errors";
import { DATABASE_VARIABLE } from "../../database/settings";
import type { Backend } from "../../engine/backend";
import { contentsOf } from "../../engine/checkpoint";
import { EngineError } from "../../engine/cli";
import { requirePassphrase } from "../../engine/settings";
import { StackFiles } from "../../engine/storage/files";
import { type ListedStack, PROJECT } from "../../engine/storage/storage";
import { TenantState } from "./state";
import { TenantStack } from "./tenant-stack";

/** Finds which stack of a backend holds which tenant, whatever the stack is called. It lists the backend once. */
export class TenantStacks {
  private listing?: Promise<ListedStack[]>;
  private holders?: Promise<Map<string, ListedStack[]>>;

  constructor(private readonly backend: Backend) {}

  /** The same listing for another session, so that work on every tenant need not list the backend for each. */
  sharedWith(backend: Backend): TenantStacks {
    const stacks = new TenantStacks(backend);
    [stacks.listing, stacks.holders] = [this.list(), this.bySlug()];
    return stacks;
  }

  /** Every stack, whatever it holds. */
  async names(): Promise<string[]> {
    return (await this.list()).map(({ name }) => name);
  }

  async slugs(): Promise<string[]> {
    return [...(await this.bySlug()).keys()];
  }

  async holderOf(slug: string): Promise<ListedStack | undefined> {
    const holders = (await this.bySlug()).get(slug) ?? [];
    if (holders.length < 2) return holders[0];
    const names = holders.map(({ name }) => name).join(" and ");
    const fix = "Destroy the wrong one with `pulumi destroy --stack`.";
    throw InputError.at("slug", `The stacks ${names} both hold ${slug}. ${fix}`);
  }

  /** A tenant's own part of its stack, for work that only reads it. */
  async state(slug: string, { withSecrets = true } = {}): Promise<TenantState | undefined> {
    const holder = await this.holderOf(slug);
    return holder && new TenantState(await this.backend.contents(holder.name, withSecrets)).of(slug);
  }

  async find(slug: string): Promise<TenantStack | undefined> {
    const holder = await this.holderOf(slug);
    return holder && new TenantStack(this.backend, holder.name, true);
  }

  /** A stack for a new tenant: named after it, unless something else has that name. It is made when it is configured. */
  async newStack(slug: string): Promise<TenantStack> {
    const names = await this.names();
    if (this.backend.rows) await this.refuseIfInFiles(slug);
    requirePassphrase(this.backend.env, { isEmpty: names.length === 0, isDatabase: this.backend.rows !== undefined });
    for (let number = 1; ; number++) {
      const name = number === 1 ? slug : `${slug}.${number}`;
      const isTaken = names.some((each) => each.endsWith(`/${PROJECT}/${name}`));
      const stack = isTaken ? await this.unfinished(name) : new TenantStack(this.backend, name, false);
      if (stack) return stack;
    }
  }

  /** The stack of this name, if its first run ended before its spec was accepted. It then holds nothing but secrets. */
  async unfinished(shortName: string): Promise<TenantStack | undefined> {
    const name = (await this.names()).find((each) => each.endsWith(`/${PROJECT}/${shortName}`));
    if (name === undefined) return undefined;
    const { slugs, isShared } = new TenantState(await this.backend.contents(name, false));
    return slugs.length === 0 && !isShared ? new TenantStack(this.backend, name, true) : undefined;
  }

  /** Setting a database moves no tenant into it, and building one again would bill its servers twice. */
  private async refuseIfInFiles(slug: string): Promise<void> {
    const stored = await new StackFiles({ ...this.backend.env, [DATABASE_VARIABLE]: undefined }).read(slug, false);
    if (!stored || !new TenantState(contentsOf(stored)).slugs.includes(slug)) return;
    const message = `${slug} has a stack in this machine's files, and none in the database. Unset this to work on it.`;
    throw InputError.at(DATABASE_VARIABLE, message);
  }

  private list(): Promise<ListedStack[]> {
    return (this.listing ??= this.backend.list());
  }

  private bySlug(): Promise<Map<string, ListedStack[]>> {
    return (this.holders ??= this.readHolders());
  }

  private async readHolders(): Promise<Map<string, ListedStack[]>> {
    const holders = new Map<string, ListedStack[]>();
    for (const stack of await indexStacks(this.backend, await this.list())) {
      if (stack.failure && !(await this.stillHolds(stack, stack.failure.error))) continue;
      const { name, stamp, claims } = stack;
      for (const { slug } of claims) holders.set(slug, [...(holders.get(slug) ?? []), { name, stamp }]);
    }
    return holders;
  }

  /** Whether a stack that cannot be read holds what it last did. It throws if that is not known. */
  private async stillHolds({ name, claims }: IndexedStack, error: unknown): Promise<boolean> {
    // Another tenant's run may have removed its stack since it was listed.
    if ((await this.backend.list()).every((stack) => stack.name !== name)) return false;
    if (error instanceof HiveforgeError && !(error instanceof EngineError)) throw error;
    // A tenant's own stack stops only that tenant.
    if (claims.length === 1 && name.endsWith(`/${PROJECT}/${claims[0]?.slug}`)) return true;
    const finding = `The stack ${name} cannot be read, so it is not known which tenants it holds.`;
    throw new Error(`${finding} If it is damaged, restore it from a backup. ${messageOf(error)}`, { cause: error });
  }
}
