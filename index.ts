import * as pulumi from "@pulumi/pulumi";
import { DEFAULT_TENANT_NAME } from "./components/resource-names";
import { Tenant } from "./components/tenant";
import type { TenantArgs } from "./components/tenant-args";
import { type ConfigFile, readLargeConfig } from "./engine/large-config";

const config = new pulumi.Config("hiveforge");
const file = config.get("tenant") === undefined ? config.getObject<ConfigFile>("tenantFile") : undefined;
const tenant = new Tenant(
  config.get("resourceName") ?? DEFAULT_TENANT_NAME,
  file ? readLargeConfig<TenantArgs>(file) : config.requireObject<TenantArgs>("tenant"),
);

export const { slug, url, registry, sshPort, servers, records, domains, audit, credentials, sshPrivateKey } =
  tenant.outputs;
