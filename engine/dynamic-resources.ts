/* The SDK's `dynamic.Resource` would store the provider's whole source with each resource, and with it this machine's paths. */
import * as pulumi from "@pulumi/pulumi";

class Dynamic extends pulumi.CustomResource {}
class DynamicProvider extends pulumi.ProviderResource {}

const providers = new WeakMap<pulumi.Resource, DynamicProvider>();

/** The default provider would be given all of the stack's config, and would store it and change with it. */
export function declareDynamicProvider(name: string, parent: pulumi.Resource): void {
  providers.set(parent, new DynamicProvider("pulumi-nodejs", `${name}-dynamic`, {}, { parent }));
}

/**
 * What is stored in the place of that source. It names no path and loads `hiveforge/provider` when it runs, so a stack
 * moves between folders, machines and releases. Where there is no such module, the stack can still be destroyed.
 */
function providerStub(kind: string): string {
  const load = `require("module").createRequire(process.cwd() + "/")("hiveforge/provider")`;
  return `exports.handler = () => { try { return ${load}.providerOf("${kind}"); } catch (e) { return { check() { throw e; } }; } };`;
}

export function declareDynamicResource(
  { type, kind }: { type: string; kind: string },
  name: string,
  properties: pulumi.Inputs,
  options: pulumi.CustomResourceOptions & { parent: pulumi.Resource },
): pulumi.CustomResource {
  const provider = providers.get(options.parent);
  return new Dynamic(type, name, { ...properties, __provider: providerStub(kind) }, { ...options, provider });
}
