import { join } from "node:path";
import { parseObject } from "../../core/data";
import { sha256Hex } from "../../core/digest";
import { HiveforgeError, InputError, messageOf, unlessThrows } from "../../core/errors";
import { readIfPresent, replaceFile } from "../../core/files";
import { homeOf, privateFolder } from "../../core/home";
import { DATABASE_VARIABLE } from "../../database/settings";
import type { Backend } from "../../engine/backend";
import { contentsOf } from "../../engine/checkpoint";
import { EngineError } from "../../engine/cli";
import { pulumiSettings, requirePassphrase } from "../../engine/settings";
import { StackFiles } from "../../engine/storage/files";
import { type ListedStack, PROJECT } from "../../engine/storage/storage";
import { TenantState } from "./state";
import { TenantStack } from "./tenant-stack";

/** By stack, the tenants that it held at that stamp. It is only a cache, which saves reading every stack. */
type SlugCache = Record<string, { stamp: string; slugs: string[] }>;

/** Finds which stack of a backend holds which tenant, whatever the stack is called. It lists the backend once. */
export class TenantStacks {
  private listing?: Promise<ListedStack[]>;
  private holders?: Promise<Map<string, ListedStack[]>>;

  constructor(private readonly backend: Backend) {}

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
    return (this.holders ??= this.readSlugs().then((cache) => {
      const holders = new Map<string, ListedStack[]>();
      for (const [name, { stamp, slugs }] of Object.entries(cache)) {
        for (const slug of slugs) holders.set(slug, [...(holders.get(slug) ?? []), { name, stamp }]);
      }
      return holders;
    }));
  }

  private async readSlugs(): Promise<SlugCache> {
    const [{ env }, listed] = [this.backend, await this.list()];
    if (listed.length === 0) return {};
    const backendId = sha256Hex(`${pulumiSettings(env).PULUMI_BACKEND_URL}`);
    const [folder, file] = [join(homeOf(env), "index"), `${backendId.slice(0, 16)}.json`];
    const saved = unlessThrows(() => readIfPresent(join(folder, file))) ?? "";
    const [known, cache] = [(parseObject(saved) ?? {}) as SlugCache, {} as SlugCache];
    for (const { name, stamp } of listed) {
      const entry = known[name];
      cache[name] = entry?.stamp === stamp ? entry : await this.entryOf({ name, stamp }, entry?.slugs);
    }
    const text = JSON.stringify(cache);
    // A reviewer's home may be read-only.
    if (text !== saved) unlessThrows(() => replaceFile(join(privateFolder(folder), file), text));
    return cache;
  }

  /** @param held The tenants that it held when it was last read. */
  private async entryOf({ name, stamp }: ListedStack, held: string[] = []): Promise<SlugCache[string]> {
    try {
      return { stamp, slugs: new TenantState(await this.backend.contents(name, false)).slugs };
    } catch (error) {
      // Another tenant's run may have removed its stack since it was listed.
      if ((await this.backend.list()).every((stack) => stack.name !== name)) return { stamp, slugs: [] };
      if (error instanceof HiveforgeError && !(error instanceof EngineError)) throw error;
      // A tenant's own stack stops only that tenant. With no stamp, it is read again the next time.
      if (held.length === 1 && name.endsWith(`/${PROJECT}/${held[0]}`)) return { stamp: "", slugs: held };
      const finding = `The stack ${name} cannot be read, so it is not known which tenants it holds.`;
      throw new Error(`${finding} If it is damaged, restore it from a backup. ${messageOf(error)}`, { cause: error });
    }
  }
}
