# yaml-language-server: $schema=../tenant.schema.json
# A tenant of one all-in-one server, at https://acme-training.ctfhive.test. docs/spec.md lists every key.
name: Acme Training
baseDomain: ctfhive.test
tier: standard

# There is no authorizedKey here, as the lab supplies one and a dry run needs none.
# For a live tenant, use a domain of your own and add your public key:
# authorizedKey: ~/.ssh/id_ed25519.pub

servers:
  - role: all-in-one
    cloud: linode
    region: us-east
    plan: g6-standard-2
