# yaml-language-server: $schema=../node_modules/hiveforge/tenant.schema.json#/definitions/keys
# What the tenants share. It has no name, so it is no tenant itself.
baseDomain: example.com
authorizedKey: ../keys/operators.pub
