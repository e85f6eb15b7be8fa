import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, it } from "vitest";
import { project, SQLITE } from "../spec/compose-projects";
import { describeLab, lab } from "../support/lab";
import { filesUnder, placesHolding } from "../support/secrets";
import { BASE, destroy, fromPeer, healthy, hiveforge, onGuest, specFile } from "../support/tenants";

const SLUG = "ownfiles";
const LOGO = randomBytes(300_000);
const SECRETS = ["canary-of-dot-env", "canary-of-env-file", "canary-of-a-secret", "canary-of-a-setting"];
const siteConf = (colour: string) => `colour = ${colour}\npassword = canary-of-a-setting\n`;

const { compose, home } = project(
  `services:
  web:
    image: busybox
    build: .
    command: /start.sh
    init: true
    ports: ["80:\${PORT}", "443:8443"]
    env_file: web.env
    environment:
      FROM_DOT_ENV: \${GREETING}
    secrets: [key]
    configs: [{ source: site, target: /etc/site.conf }]
    volumes:
      - ./start.sh:/start.sh:ro
      - ../site:/site:ro
      - data:/data
      - { type: bind, source: ./uploads, target: /uploads }
      - ./local:/local
volumes: { data: {} }
secrets: { key: { file: key.txt } }
configs: { site: { file: site.conf } }
`,
  {
    ".env": "PORT=3000\r\nGREETING='canary-of-dot-env ${KEPT}'\r\n",
    "web.env": 'FROM_FILE="canary-of-env-file\\t\\$x"\n',
    "key.txt": "canary-of-a-secret",
    "site.conf": siteConf("blue"),
    "start.sh*": "#!/bin/sh\nexec httpd -f -p 3000 -h /site\n",
    "../site/index.html": "my own site\n",
    "../site/logo.bin": LOGO,
    "local/app.db": SQLITE,
  },
);
const spec = { name: SLUG, servers: [{ role: "app", image: "linode/debian12" }], app: { compose, port: 3000 } };

describeLab("a compose file with the files beside it, on Compose v1", () => {
  let address: string;
  const inWeb = (script: string) => onGuest(address, `docker exec $(docker ps -q) sh -c '${script}'`);
  afterAll(() => destroy(SLUG));

  it("runs with no edit, and has each file and variable as it was given", async () => {
    address = (await healthy(spec)).servers[0]!.address!;
    expect((await fromPeer("-f", `https://${SLUG}.${BASE}/`)).stdout).toBe("my own site\n");
    expect(Buffer.from(await inWeb("base64 /site/logo.bin"), "base64").equals(LOGO)).toBe(true);
    expect(await inWeb('echo "$FROM_DOT_ENV|$FROM_FILE"; cat /etc/site.conf /run/secrets/key')).toBe(
      `canary-of-dot-env \${KEPT}|canary-of-env-file\t$x\n${siteConf("blue")}canary-of-a-secret`,
    );
    expect(await inWeb("find /local /uploads")).toBe("/local\n/uploads");
  });

  it("previews an edit of a file, and shows no secret there, in the audit log or in the stack", async () => {
    writeFileSync(join(home, "site.conf"), siteConf("red"));
    const { stdout, stderr } = await hiveforge(["preview", specFile(spec), "--json"]);
    expect(stdout).toContain("+colour = red");
    const root = lab().env.HIVEFORGE_HOME!;
    const stacks = Object.entries(filesUnder(join(root, "stacks"))).filter(([path]) => path.includes(SLUG));
    const audit = readFileSync(join(root, "audit", `${SLUG}.jsonl`), "latin1");
    expect(stacks.length).toBeGreaterThan(0);
    expect(placesHolding(SECRETS, { preview: stdout + stderr, audit, ...Object.fromEntries(stacks) })).toEqual([]);
  });
});
