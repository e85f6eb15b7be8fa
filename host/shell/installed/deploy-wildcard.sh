#!/bin/sh
# certbot runs this after each order. Key and chain share one file, so that Caddy never reads half a pair.
set -e
umask 027
live=/etc/letsencrypt/live/forge-wildcard
cat "$live/privkey.pem" "$live/fullchain.pem" >/etc/caddy/.wildcard.new
chgrp caddy /etc/caddy/.wildcard.new
mv /etc/caddy/.wildcard.new /etc/caddy/wildcard.pem
# The unit's reload is forced, so Caddy reads the file again though its Caddyfile is the same.
if systemctl is-active -q caddy; then systemctl reload caddy; fi
