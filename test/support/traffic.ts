// Steady requests from another machine, and a small app for them to go to.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { start } from "../../core/process";
import { PEER } from "../../lab/network/addresses";
import { lab, waitFor } from "./lab";

export interface AppVariables {
  /** One word, with which every answer begins. @default "1" */
  APP_VERSION?: string;
  /** How long it takes before it listens, or crashes. @default "0" */
  APP_START_SECONDS?: string;
  /** `start` exits 1 instead of listening, and `answers` answers 500 to everything. */
  APP_CRASH?: "start" | "answers";
  /** A folder, in whose file `posts` each POST's id gets a line. The app's user can write to /var/uploads. */
  APP_DATA?: string;
  /** @default "8000" */
  APP_PORT?: string;
}

/** A service for a compose file. Its variables may also come from `app.env`. `?seconds=` and `?status=` shape an answer. */
export const trafficApp = (environment: AppVariables = {}) => ({
  image: "ctfd/ctfd:3.8.7",
  entrypoint: ["python3", "-c", readFileSync(join(__dirname, "traffic-app.py"), "utf8")],
  ports: [`8000:${environment.APP_PORT ?? 8000}`],
  environment,
});

export interface TrafficReport {
  requests: number;
  /** A line for each request that got no right answer. */
  failures: string[];
  /** The ids of the POSTs that were answered. */
  posted: string[];
  /** The ids of the POSTs that the app carried out more than once. */
  twice: string[];
  /** Beyond the time that a slow request is meant to take. */
  longestWaitMs: number;
  /** Each `APP_VERSION` that answered a quick request, in the order of their first answers. */
  versions: string[];
}

/**
 * Sends quick and slow GETs and POSTs and slow uploads to a `trafficApp`, each on a new connection, until `stop`.
 * Call it inside a test. It resolves once a first request has ended.
 */
export async function startTraffic(domain: string, { slowSeconds = 3 } = {}) {
  const argv = [process.execPath, join(__dirname, "traffic-client.mjs"), `https://${domain}/`, PEER, `${slowSeconds}`];
  const client = start(lab().command(argv, { from: "peer" }), { env: lab().env });
  onTestFinished(() => client.kill());
  const printed = { stdout: "", stderr: "" };
  client.process.stdout!.on("data", (text) => (printed.stdout += text));
  client.process.stderr!.on("data", (text) => (printed.stderr += text));
  await waitFor("the first request", 100, () => printed.stdout !== "" || !client.isRunning);
  return {
    /** Waits for the requests in progress. */
    async stop(): Promise<TrafficReport> {
      client.process.stdin!.end();
      expect((await client.ended).code, printed.stderr).toBe(0);
      return JSON.parse(printed.stdout.split("\n")[1]!);
    },
  };
}

/** For `expect(await traffic.stop()).toMatchObject(FLAWLESS)`. */
export const FLAWLESS = { failures: [], twice: [] };
