import { expect } from "vitest";
import { lab } from "../support/lab";
import { fromPeer, onGuest } from "../support/tenants";

export const fallback = () => ({
  acmeDirectory: lab().env.HIVEFORGE_LAB_FALLBACK_DIRECTORY!,
  keyId: lab().env.HIVEFORGE_LAB_FALLBACK_KEY_ID!,
  hmacKey: { fromEnv: "HIVEFORGE_LAB_FALLBACK_HMAC_KEY" },
});

/** The serial number of the certificate that another machine gets, and trusts, for a name. */
export async function serialOf(name: string) {
  const { stdout, stderr } = await fromPeer("-o", "/dev/null", "-w", "%{certs}", `https://${name}/`);
  const serial = /Serial Number: ?(\S+)/.exec(stdout)?.[1];
  expect(serial, stderr).toBeDefined();
  return serial;
}

/** Runs `work`, and counts the orders that each CA gets meanwhile. */
export async function ordersDuring(work: () => Promise<unknown>, { isFirstAtLimit = false } = {}) {
  const counting = { path: "/order-plz", effect: "stall", seconds: 0 } as const;
  const faults = [
    await lab().addFault({ service: "acme", ...(isFirstAtLimit ? { effect: "throttle" } : counting) }),
    await lab().addFault({ service: "fallback-acme", ...counting }),
  ];
  try {
    await work();
    const [first, second] = await Promise.all(faults.map((fault) => lab().faultHits(fault)));
    return { first, second };
  } finally {
    await Promise.all(faults.map((fault) => lab().clearFault(fault)));
  }
}

/** Runs `work` while another machine keeps connecting to these names, each of which must always have a certificate. */
export async function withCertificates(names: string[], work: () => Promise<unknown>) {
  let isDone = false;
  const answers: string[] = [];
  const watching = (async () => {
    while (!isDone) {
      const urls = names.flatMap((name) => ["-o", "/dev/null", `https://${name}/`]);
      answers.push((await fromPeer("--rate", "4/s", ...urls, ...urls)).stderr);
    }
  })();
  await work().finally(() => (isDone = true));
  await watching;
  expect(answers).toContain("");
  expect(answers.filter((answer) => /alert|certificate/i.test(answer))).toEqual([]);
}

/** Shell that writes a certificate at the end of its life over `path`. */
export const expire = (path: string, key: string, name: string) =>
  `openssl req -new -key ${key} -subj /CN=${name} -addext subjectAltName=DNS:${name} |
    openssl x509 -req -key ${key} -days 0 -copy_extensions copy -out ${path}; sleep 1`;

const LIVE = "/etc/letsencrypt/live/forge-wildcard";
export const RUN_TIMER = `systemctl is-active forge-wildcard.timer
  systemctl start forge-wildcard.service || { journalctl -u forge-wildcard -n 40; exit 1; }`;
export const renew = (address: string) =>
  onGuest(address, `${expire(`${LIVE}/cert.pem`, `${LIVE}/privkey.pem`, "due")}\n${RUN_TIMER}`);

/** Each file on a server that holds a secret, with who may read it. */
export const filesWith = async (address: string, secret: string) =>
  (
    await onGuest(
      address,
      `{ grep -rlF -D skip -- ${secret} /etc /opt /root /usr/local /var/log /var/lib/{caddy,forge,letsencrypt} /run/forge || :; } |
        sort | xargs -r stat -c '%n %a %U:%G'`,
    )
  )
    .split("\n")
    .filter(Boolean);
