# A complete stack. It runs as it is in the lab:
#   hiveforge lab exec -- pulumi stack init staging
#   hiveforge lab exec -- pulumi up
# For a live run, set your own baseDomain and add authorizedKey. docs/spec.md lists every key.
config:
  hiveforge:tenant:
    name: Staging
    baseDomain: ctfhive.test
    tier: standard
    adminEmail: ops@ctfhive.test
    # authorizedKey: ssh-ed25519 AAAA...
    sshPort: 22
    wallClockCapSeconds: 300
    servers:
      - role: all-in-one
        cloud: linode
        region: us-east
        plan: g6-standard-2
    app:
      env:
        WORKERS: "1"
