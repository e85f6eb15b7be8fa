import { createHash } from "node:crypto";
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { Server } from "ssh2";
import { keyPairFromSeed } from "../../core/key-pair";
import { formatReport } from "../../host/report";
import { serveCopy } from "./agreeable-copy";

const ARCHIVE = "data";

/** An SSH server on loopback that runs nothing, reports that every phase passed, and counts its connections. */
export async function startAgreeableServer(keySeed = 8) {
  const { privateKey, publicKey } = keyPairFromSeed(Buffer.alloc(32, keySeed));
  const hostKey = publicKey.split(" ", 2).join(" ");
  const seen = {
    connections: 0,
    facts: { hostKey } as Record<string, string>,
    /** Otherwise a phase has the one step `all`. A backup counts the steps. */
    reportsEachStep: false,
    /** The name of a phase that fails. */
    failing: "",
    /** Told of each script, and of the public key, in base64, that it came in by. */
    onScript: undefined as ((script: string, key: string) => void) | undefined,
  };
  const report = (script: string, facts = seen.facts) => {
    const steps = [...script.matchAll(/^ +step (?:'([^']*)'|(\S+))/gm)].map(([, quoted, bare]) => quoted ?? bare!);
    const [status, exitCode] = script.includes(`# hiveforge: ${seen.failing} (`)
      ? (["failed", 1] as const)
      : (["ok", 0] as const);
    const result = { status, exitCode, durationMs: 0, output: "", facts, warnings: [] };
    return {
      exitCode,
      text: formatReport((seen.reportsEachStep ? steps : ["all"]).map((step) => ({ step, ...result }))),
    };
  };
  const server = new Server({ hostKeys: [privateKey] }, (client) => {
    seen.connections++;
    let key = "";
    client.on("error", () => undefined);
    client.on("authentication", (attempt) => {
      if (attempt.method === "publickey") key = attempt.key.data.toString("base64");
      if (attempt.method === "none" && seen.onScript) attempt.reject(["publickey"]);
      else attempt.accept();
    });
    client.on("session", (accept) =>
      accept().on("exec", (run) => {
        const channel = run();
        let [script, isStreaming] = ["", false];
        channel.on("data", (chunk: Buffer) => {
          script += chunk;
          if (isStreaming || !script.includes("\nexit\n}\n")) return;
          isStreaming = true;
          if (script.includes("# hiveforge: snapshot (")) serveCopy(channel, ARCHIVE);
          else channel.write(ARCHIVE);
        });
        channel.on("end", () => {
          seen.onScript?.(script, key);
          const sha256 = createHash("sha256").update(ARCHIVE).digest("hex");
          const { text, exitCode } = report(script, isStreaming ? { sha256 } : undefined);
          (isStreaming ? channel.stderr : channel).write(text, () => (channel.exit(exitCode), channel.end()));
        });
      }),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return Object.assign(seen, { port: (server.address() as AddressInfo).port, close: () => server.close() });
}
