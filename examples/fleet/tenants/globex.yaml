# yaml-language-server: $schema=../node_modules/hiveforge/tenant.schema.json
extends: _base.yaml
name: Globex Academy
servers:
  - role: edge
    cloud: hetzner
  - role: app
    cloud: hetzner
    plan: cx33
app:
  compose: apps/site.yaml
  secretEnv:
    SMTP_PASSWORD: { fromEnv: GLOBEX_SMTP_PASSWORD }
