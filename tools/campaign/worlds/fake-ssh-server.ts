import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { type Connection, Server, type ServerChannel } from "ssh2";
import { keyPairFromSeed } from "../../../core/key-pair";
import { formatReport } from "../../../host/report";

/** An SSH server with a host key of its own. It admits the keys in its user-data or of a handover, runs nothing and reports success. */
export class FakeSshServer {
  private readonly hostKey = keyPairFromSeed(randomBytes(32));
  private readonly clients = new Set<Connection>();
  private readonly server = new Server({ hostKeys: [this.hostKey.privateKey] }, (client) => this.serve(client));

  /** @param onPhase Awaited before a phase is answered. */
  constructor(
    private keys: string,
    private readonly onPhase: (name: string) => Promise<void>,
  ) {}

  async listen(address: string, port: number): Promise<void> {
    await once(this.server.listen(port, address), "listening");
  }

  /** Ends the open connections, or else the next one. @returns What calls that off, and says whether one was ended. */
  cut(): () => boolean {
    let wasCut = false;
    const end = (client: Connection): void => {
      wasCut = true;
      client.end();
    };
    this.clients.forEach(end);
    if (!wasCut) this.server.once("connection", end);
    return () => {
      this.server.off("connection", end);
      return wasCut;
    };
  }

  close(): void {
    for (const client of this.clients) client.end();
    this.server.close();
  }

  private serve(client: Connection): void {
    this.clients.add(client);
    client.on("error", () => undefined).on("close", () => this.clients.delete(client));
    client.on("authentication", (attempt) => {
      const isKnown = attempt.method === "publickey" && this.keys.includes(attempt.key.data.toString("base64"));
      return isKnown && attempt.username === "ops" ? attempt.accept() : attempt.reject(["publickey"]);
    });
    client.on("session", (accept) => accept().on("exec", (run) => void this.answer(run()).catch(() => undefined)));
  }

  private async answer(channel: ServerChannel): Promise<void> {
    const script = await text(channel.iterator({ destroyOnReturn: false }));
    const phase = /^# hiveforge: (.+) \(apply\)$/m.exec(script)?.[1] ?? "";
    if (phase === "handover") this.keys = script;
    await this.onPhase(phase);
    const facts = { hostKey: this.hostKey.publicKey.split(" ", 2).join(" ") };
    const result = { status: "ok", exitCode: 0, durationMs: 0, output: "", facts } as const;
    // A check wants to hear of each of its steps.
    const isCheck = /^# hiveforge: .+ \(check\)$/m.test(script);
    const steps = isCheck ? [...script.matchAll(/^ +step '([^']+)' /gm)].map(([, id]) => `${id}`) : ["all"];
    channel.write(formatReport(steps.map((step) => ({ ...result, step, warnings: [] }))), () => {
      channel.exit(0);
      channel.end();
    });
  }
}
