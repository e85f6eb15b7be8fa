// A Pulumi program of one cloud's server and nothing else, for the contract test.
/* eslint-disable @typescript-eslint/no-require-imports */
const pulumi = require("@pulumi/pulumi");
const { CLOUD_RESOURCES } = require("../../dist/components/clouds");
const { firewallRules } = require("../../dist/components/firewall-rules");

const { spec, sshPorts, userData, mayReplace = false, keepsPlan = false } = JSON.parse(process.env.REQUEST);
const [server] = spec.servers;
const options = { parent: new pulumi.ComponentResource("test:index:Parent", "parent") };
const declare = CLOUD_RESOURCES[server.cloud].declare({
  name: "tenant",
  spec,
  id: pulumi.output("0123456789abcdef"),
  installation: pulumi.output("fedcba9876543210"),
  options,
});
const rules = pulumi.output(firewallRules(server, sshPorts, []));

module.exports = declare({
  name: "server",
  server,
  label: server.label,
  placement: pulumi.output(server),
  keepsPlan,
  rules,
  userData: pulumi.output(userData),
  mayReplace,
  options,
});
