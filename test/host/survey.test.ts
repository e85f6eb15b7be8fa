import { createHash } from "node:crypto";
import { describe, expect, it } from "vitest";
import { planPhase } from "../../host/phases";
import { MANAGED } from "../../host/paths";
import { EXISTING, planOf } from "./plans";
import { standIn, ufwRules } from "./stand-in";

const STOCK = ":80 {\n}\n";

/** A server that runs sshd on port 22 and nothing else. A case redefines what differs. */
const BARE = `
  systemctl() { [[ $1 == show ]] && echo 7; }
  ss() { [[ $1 != -Hltnp ]] || echo 'LISTEN 0 1 *:22 *:* users:(("sshd",pid=7,fd=3))'; }
  sshd() { echo passwordauthentication no; }
  id() { false; }; ufw() { :; }; wg() { false; }; iptables() { :; }; nft() { :; }; ip() { echo 'eth0@if2 UP'; }
  dpkg-query() { echo " /etc/caddy/Caddyfile ${createHash("md5").update(STOCK).digest("hex")}"; }
`;
const UFW_ON = "ufw() { [[ $1 != status ]] || echo 'Status: active'; }";
const DOCKER = "systemctl() { [[ $1 == show ]] && echo 7 || [[ $3 == docker ]]; }; docker() { :; }";
const DENIES = { "/etc/default/ufw": 'DEFAULT_INPUT_POLICY="DROP"\n' };
const FORWARDS = { "/proc/sys/net/ipv4/ip_forward": "1\n" };

const listening = (tcp: string[]) => `ss() {
  [[ $1 != -Hltnp ]] || echo 'LISTEN 0 1 *:22 *:* users:(("sshd",pid=7,fd=3))'
  [[ $* != *--tcp ]] || printf 'LISTEN 0 1 %s *:* users:(("%s",pid=9,fd=3))\\n' ${tcp.map((pair) => `'${pair.replace(" ", "' '")}'`).join(" ")}
  [[ $* != *--udp ]] || echo 'UNCONN 0 0 0.0.0.0:51820 0.0.0.0:*'; }`;

type Case = [name: string, files: Record<string, string>, programs: string, expected: string[], role?: string];

async function look(id: string, [, files, programs, , role]: Case) {
  const { steps } = planPhase("ready", planOf({ servers: [{ role, ssh: EXISTING }] }));
  const server = standIn({ "/etc/ssh/sshd_config": "", ...files });
  const wanted = steps.filter((step) => step.id === id);
  return (await server.send(wanted, `${BARE}${programs}`))[0]!;
}

const containing = (texts: string[]) => texts.map((text) => expect.stringContaining(text));

describe.skipIf(process.platform !== "linux").concurrent("a server that already exists", () => {
  it.for<Case>([
    [
      "all that is the owner's at once",
      { "/etc/caddy/Caddyfile": "blog.example\n", "/etc/wireguard/wg0.conf": "[Interface]\n" },
      `${DOCKER}; id() { echo 1001; }; sudo() { false; }
      docker() { echo 'shop - 0.0.0.0:4999-5001->4999-5001/tcp, :::8000->53/udp'; }
      ${listening(["[::]:80 nginx", "0.0.0.0:80 nginx", "10.0.0.1:443 nginx", "*:8000 node", "0.0.0.0:5000 docker-proxy"])}`,
      [
        ...["usermod -l NEW_NAME ops", "Caddyfile was written", "80/tcp is in use by nginx", "443/tcp is in use"],
        ...["5000/tcp is in use by the container shop", "8000/tcp is in use by node", "wg0.conf was written"],
        "51820/udp is in use by the kernel",
      ],
    ],
    [
      "nothing that an earlier run left",
      { "/etc/caddy/Caddyfile": STOCK, "/etc/wireguard/wg0.conf": MANAGED, "/var/lib/forge/claimed/ops": "" },
      `${DOCKER}; id() { echo 1001; }; sudo() { false; }; wg() { echo 51820; }
      docker() { echo 'web forge-app 127.0.0.1:8000->80/tcp'; }
      ${listening(["127.0.0.1:8000 docker-proxy", "10.0.0.1:5000 node", "*:18000 node"])}`,
      [],
    ],
    [
      "nothing but what the role needs",
      { "/etc/caddy/Caddyfile": "blog.example\n", "/sys/class/net/wg0": "" },
      `wg() { echo 51820; }; ${listening(["*:80 nginx"])}`,
      ["The interface wg0"],
      "vpn",
    ],
  ])("is refused for %s", async (given, { expect }) => {
    const { status, output } = await look("conflicts", given);
    expect(output.split("\n").filter(Boolean)).toEqual(containing(given[3]));
    expect(status).toBe(given[3].length > 0 ? "failed" : "ok");
  });

  it.for<Case>([
    [
      "passwords in Match blocks, wherever they are written",
      {
        "/etc/ssh/sshd_config":
          "Include own/*.conf none/*\nPasswordAuthentication no\nMatch User quiet\n#PasswordAuthentication yes\n" +
          "match Group sftp # uploads\r\n\tpasswordauthentication=yes\r\nMatch User two\nInclude /etc/ssh/two",
        "/etc/ssh/own/a.conf": "Match Address 10.0.0.0/8\nKbdInteractiveAuthentication yes\n",
        "/etc/ssh/own/b.conf": "Match User own\nPasswordAuthentication yes\nAuthenticationMethods any\n",
        "/etc/ssh/two": "AuthenticationMethods publickey,password",
      },
      "",
      ['"Match Address 10.0.0.0/8" will stop', '"Match Group sftp" will stop', 'own" allows', 'two" asks'],
    ],
    ["logins by Kerberos", {}, "sshd() { echo gssapiauthentication yes; }", ["by Kerberos"]],
    [
      "SSH that ufw and sshd keep to some addresses",
      {
        ...DENIES,
        ...ufwRules("allow tcp 22 * any 10.0.0.1 in", "allow any 22 * any * in_wg1", "allow udp 22 * any * in"),
        "/etc/ssh/sshd_config": "AllowUsers root@10.0.0.1\n",
      },
      UFW_ON,
      ["only some addresses reach port 22", "AllowUsers"],
    ],
    [
      "an address that ufw keeps from SSH",
      ufwRules("deny any any * any 10.0.0.1 in", "allow tcp 22 * any * in"),
      UFW_ON,
      ["only some addresses"],
    ],
    [
      "SSH that nftables keeps to some addresses, and forwarding",
      FORWARDS,
      "nft() { echo '  tcp dport { 22, 80 } ip saddr 10.0.0.1 accept'; }",
      ["name the addresses that may reach port 22", "forwards traffic (eth0)"],
    ],
    [
      "forwarding beside Docker's",
      FORWARDS,
      `${DOCKER}; ip() { printf '%s UP\\n' lo eth0 docker0 tun0; }`,
      ["forwards traffic (eth0 tun0)"],
    ],
    [
      "nothing for Docker's own forwarding",
      FORWARDS,
      `${DOCKER}; ip() { printf '%s UP\\n' lo eth0 docker0 br-0123456789ab veth1@if2; }`,
      [],
    ],
    [
      "nothing that ufw does already",
      { ...DENIES, ...FORWARDS, ...ufwRules("allow tcp 22 * any 10.0.0.1 in", "limit tcp 22,80 * any * SSH - in") },
      UFW_ON,
      [],
    ],
  ])("is warned of %s", async (given, { expect }) => {
    expect(await look("survey", given)).toMatchObject({ status: "ok", output: "", warnings: containing(given[3]) });
  });
});
