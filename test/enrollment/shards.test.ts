import fc from "fast-check";
import { randomBytes, sign } from "node:crypto";
import { cpSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, it, vi } from "vitest";
import { commit } from "../../enrollment/admin/commit";
import { createAuthority } from "../../enrollment/organisation/authority";
import { digestOf, organisationOf, signedForm } from "../../enrollment/organisation/chain";
import { readOrganisation, saveOrganisation } from "../../enrollment/organisation/file";
import { DEFAULT_POLICY, type Organisation } from "../../enrollment/organisation/record";
import { newestRecord, storesOf, syncOrganisation } from "../../enrollment/organisation/sync";
import { decrypt, encrypt } from "../../enrollment/shards/cipher";
import { FolderStore } from "../../enrollment/shards/folder";
import { gather, leftovers, seal, shardName, unseal } from "../../enrollment/shards/release";
import type { ShardStore } from "../../enrollment/shards/types";
import { workspace } from "../cli/support";

const SEEDED = { seed: 6, numRuns: 60 };
const KEY = Buffer.alloc(32, 7);
const bytes = (minLength = 0) =>
  fc.uint8Array({ minLength, maxLength: 300, size: "max" }).map((data) => Buffer.from(data));

function storeOf(address: string, objects: [string, Buffer][]): ShardStore {
  const held = new Map(objects);
  const refuse = () => Promise.reject(new Error("read-only"));
  return {
    address,
    get: async (name) => held.get(name),
    list: async () => [...held.keys()],
    put: refuse,
    remove: refuse,
  };
}

describe("a release in shards", () => {
  it("comes back from any k sound stores and from no fewer, and each other store is reported", async () => {
    const fates = fc.array(fc.constantFrom("sound", "sound", "missing", "corrupt", "stale"), {
      minLength: 1,
      maxLength: 7,
    });
    const property = fc.asyncProperty(bytes(), fates, fc.nat(), async (content, fate, pick) => {
      const storage = { needed: 1 + (pick % fate.length), stores: fate.map((_, index) => `store-${index}`) };
      const files = new Map([["images/a.efi", content]]);
      const [old, now] = [1, 2].map((revision) => seal(files, KEY, revision, storage, 150));
      const stores = fate.map((kind, index) => {
        const { release, shards } = kind === "stale" ? old! : now!;
        const objects = shards.map((all, part): [string, Buffer] => [
          shardName(release, part),
          Buffer.from(all[index]!),
        ]);
        if (kind === "corrupt") objects.forEach(([, shard]) => (shard[pick % shard.length]! ^= 1));
        return storeOf(`store-${index}`, kind === "missing" ? [] : objects);
      });
      const { parts, faults } = await gather(stores, storage.needed, now!.release);
      expect(faults.map(({ kind }) => kind)).toEqual(fate.filter((kind) => kind !== "sound"));
      const enough = fate.length - faults.length >= storage.needed;
      expect(parts && unseal(now!.release, parts, KEY)).toEqual(enough ? files : undefined);
    });
    await fc.assert(property, SEEDED);
  });

  it("uses shards that have changed places, and says so", async () => {
    const files = new Map([["a", randomBytes(99)]]);
    const { release, shards } = seal(files, KEY, 1, { needed: 3, stores: ["a", "b", "c"] });
    const stores = [1, 0, 2].map((held, index) => storeOf("abc"[index]!, [[shardName(release, 0), shards[0]![held]!]]));
    const { parts, faults } = await gather(stores, 3, release);
    expect(unseal(release, parts!, KEY)).toEqual(files);
    expect(faults.map(({ message }) => message)).toEqual([
      "a has the shard that belongs in b.",
      "b has the shard that belongs in a.",
    ]);
  });

  it("decrypts only unchanged, with its key and in its place", () => {
    const property = fc.property(bytes(), fc.nat(), (plain, at) => {
      const sealed = encrypt(KEY, "one", plain);
      expect(decrypt(KEY, "one", sealed)).toEqual(plain);
      expect([decrypt(KEY, "two", sealed), decrypt(Buffer.alloc(32), "one", sealed)]).toEqual([undefined, undefined]);
      expect(decrypt(KEY, "one", sealed.subarray(0, at % sealed.length))).toBeUndefined();
      sealed[at % sealed.length]! ^= 1;
      expect(decrypt(KEY, "one", sealed)).toBeUndefined();
    });
    fc.assert(property, SEEDED);
  });

  it("reads no further into a huge object than a shard's size", async () => {
    const { folder, write } = workspace();
    write("huge", "x".repeat(2 ** 22));
    expect(await new FolderStore(folder, ".").get("huge", 10)).toHaveLength(11);
  });
});

describe("publishing", () => {
  afterEach(() => vi.restoreAllMocks());

  /** An organisation whose one admin signs with the CA's key, which the chain cannot tell from a token. */
  async function founded() {
    const { folder } = workspace();
    const { certificate, key } = await createAuthority("acme");
    const storage = { needed: 2, stores: ["a", "b", "c"].map((name) => join(folder, "world", name)) };
    const [here, there] = ["here", "there"].map((name) => ({ HIVEFORGE_HOME: join(folder, "world", name) }));
    const publish = (env: typeof here, before: Organisation | undefined, text: string) => {
      const last = before?.revisions.at(-1)?.record;
      const revision = (last?.revision ?? 0) + 1;
      const sealed = seal(new Map([["text", Buffer.from(text)]]), KEY, revision, storage);
      const record = {
        ...{ name: "acme", revision, previous: last ? digestOf(last) : randomBytes(32).toString("hex"), storage },
        ...{
          at: new Date().toISOString(),
          caCertificate: certificate,
          policy: DEFAULT_POLICY,
          release: sealed.release,
        },
        admins: [{ name: "alice", certificate, encryptionCertificate: certificate, wrappedKey: "" }],
      };
      const signature = sign("sha256", signedForm(record), key.reveal()).toString("base64");
      return commit(env!, before, organisationOf([...(before?.revisions ?? []), { record, signature }]), sealed);
    };
    const { organisation } = await publish(here, undefined, "old");
    saveOrganisation(there!, organisation);
    return { folder, here: here!, there: there!, organisation, publish };
  }

  async function textAt(env: Record<string, string>) {
    const { organisation } = await syncOrganisation(env);
    const { parts, sound } = await gather(storesOf(env, organisation), 2, organisation.release);
    expect(sound).toBe(3);
    return String(unseal(organisation.release, parts!, KEY).get("text"));
  }

  it("leaves every machine a whole release, at whichever write it dies", async () => {
    const { folder, here, there, organisation, publish } = await founded();
    const [world, saved] = [join(folder, "world"), join(folder, "saved")];
    cpSync(world, saved, { recursive: true });
    const seen: string[] = [];
    // Three shards, three records, three deletions.
    for (let allowed = 0; allowed < 9; allowed++) {
      const writes: Promise<void>[] = [];
      await new Promise<void>((died) => {
        for (const method of ["put", "remove"] as const) {
          const real = FolderStore.prototype[method] as (...args: unknown[]) => Promise<void>;
          vi.spyOn(FolderStore.prototype, method).mockImplementation(function (this: FolderStore, ...args: unknown[]) {
            if (writes.length === allowed) return new Promise(() => died());
            writes.push(real.apply(this, args));
            return writes.at(-1)!;
          });
        }
        void publish(here, organisation, "new");
      });
      await Promise.all(writes);
      seen.push(`${await textAt(here)} ${await textAt(there)}`);
      const now = (await syncOrganisation(here)).organisation;
      expect((await leftovers(storesOf(here, now), now.release)).length > 0).toBe(now.revision === 2);
      vi.restoreAllMocks();
      rmSync(world, { recursive: true });
      cpSync(saved, world, { recursive: true });
    }
    expect([...new Set(seen)]).toEqual(["old old", "new old", "new new"]);
  });

  it("gives way to an admin who published first, and leaves nothing of its own", async () => {
    const { here, there, organisation, publish } = await founded();
    await publish(there, organisation, "theirs");
    await expect(publish(here, organisation, "ours")).rejects.toThrow("another admin changed the organisation");
    expect(await textAt(here)).toBe("theirs");
    expect(await storesOf(here, organisation)[0]!.list()).toHaveLength(2);
  });

  it("follows neither of two records that contradict each other", async () => {
    const { folder, here, there, organisation, publish } = await founded();
    const [store] = storesOf(here, organisation);
    cpSync(join(folder, "world"), join(folder, "saved"), { recursive: true });
    await publish(there, organisation, "theirs");
    const theirs = await store!.get("record.1", 2 ** 20);
    cpSync(join(folder, "saved"), join(folder, "world"), { recursive: true });
    await publish(here, organisation, "ours");
    await store!.put("record.1", theirs!);
    await expect(syncOrganisation(there)).rejects.toThrow("hold records that contradict each other");
    expect(await textAt(here)).toBe("ours");
  });
});

it("opens the record and the shards of version 1", async () => {
  const organisation = readOrganisation(join(__dirname, "v1/organisation.json"));
  const objects: Record<string, string>[] = JSON.parse(readFileSync(join(__dirname, "v1/stores.json"), "utf8"));
  const stores = objects.map((held, index) =>
    storeOf(
      `${index}`,
      Object.entries(held).map(([name, data]) => [name, Buffer.from(data, "base64")]),
    ),
  );
  const { parts } = await gather(stores, 2, organisation.release);
  expect(String(unseal(organisation.release, parts!, KEY).get("text"))).toBe("second");

  vi.spyOn(FolderStore.prototype, "get").mockImplementation(stores[1]!.get);
  const first = organisationOf(organisation.revisions.slice(0, 1));
  expect((await newestRecord({}, first).finally(() => vi.restoreAllMocks())).organisation).toEqual(organisation);
});
