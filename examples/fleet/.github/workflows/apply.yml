name: Apply

on:
  push:
    branches: [main]

permissions:
  contents: read

# A run that is cancelled has no time to roll back.
concurrency:
  group: apply
  cancel-in-progress: false

jobs:
  apply:
    runs-on: ubuntu-latest
    # It holds the audit key and the tokens that can write, and is limited to the main branch.
    environment: production
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
          cache: npm
      - run: npm ci
      - name: Apply
        env:
          BEFORE: ${{ github.event.before }}
          HIVEFORGE_ACTOR: ${{ github.actor }}
          HIVEFORGE_DATABASE_URL: ${{ secrets.HIVEFORGE_DATABASE_URL }}
          HIVEFORGE_AUDIT_KEY: ${{ secrets.HIVEFORGE_AUDIT_KEY }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
          LINODE_API_TOKEN: ${{ secrets.LINODE_API_TOKEN }}
          HCLOUD_TOKEN: ${{ secrets.HCLOUD_TOKEN }}
          CLOUDFLARE_API_TOKEN: ${{ secrets.CLOUDFLARE_API_TOKEN }}
          CF_API_TOKEN: ${{ secrets.CF_API_TOKEN }}
          # One line for each variable that a tenant names with fromEnv.
          GLOBEX_SMTP_PASSWORD: ${{ secrets.GLOBEX_SMTP_PASSWORD }}
        run: npm run apply -- "$BEFORE"
