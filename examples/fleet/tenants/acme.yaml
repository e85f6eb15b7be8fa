# yaml-language-server: $schema=../node_modules/hiveforge/tenant.schema.json
extends: _base.yaml
name: Acme Training
protect: true
