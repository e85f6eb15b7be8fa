// Somebody's own program. A new BUILD makes the image and a variable unknown, and the host is unknown at first.
/* eslint-disable @typescript-eslint/no-require-imports */
const pulumi = require("@pulumi/pulumi");
const { RandomId } = require("@pulumi/random");
const { Tenant } = require("../../dist/library");

const { BUILD, SSH_PORT, HOST = "127.0.0.1", SECRET_IN_ENV } = process.env;
const build = new RandomId("build", { byteLength: 4, keepers: { BUILD } }).hex;
const host = new RandomId("server", { byteLength: 4 }).hex.apply(() => HOST);

const tenant = new Tenant("acme", {
  extends: "bases/base.json",
  name: "Acme",
  servers: [
    { role: "vpn", cloud: "hetzner" },
    { role: "app", ssh: { host, port: Number(SSH_PORT), password: { fromEnv: "OWNERS_PASSWORD" } } },
  ],
  app: {
    image: pulumi.interpolate`registry.example.test/shop:${build}`,
    env: { BUILD: SECRET_IN_ENV ? pulumi.secret(build) : build },
  },
});

module.exports = { build, servers: tenant.servers };
