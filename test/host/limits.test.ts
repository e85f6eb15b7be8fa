import { describe, it } from "vitest";
import type { StepResult } from "../../host/report";
import { run } from "../../host/steps";
import { withRetryAt } from "../../tenants/up/retry-after-rate-limit";
import { standIn } from "./stand-in";

const NOW = Date.parse("2030-01-01");
const retryAtOf = (phase: string, { output }: StepResult) => withRetryAt({ message: "", phase, output }, NOW).retryAt;

const TYPE = "urn:ietf:params:acme:error:rateLimited";
const BUSY = `HTTP 503 ${TYPE} - Service busy; retry later.`;
const QUOTA = `HTTP 429 ${TYPE} - too many certificates (50) already issued, retry after 2030-01-02 03:04:05 UTC: see`;
const HUB_LIMIT = "toomanyrequests: You have reached your unauthenticated pull rate limit.";

/** A clock that only a routine's own waiting moves, by ten seconds at the least. */
const CLOCK = `sleep() {
  [[ $1 != 0.2 ]] || { command sleep 0.02; return; }
  echo $(($(<"$FORGE_ROOT/clock") + (\${1%.*} > 10 ? \${1%.*} : 10))) >"$FORGE_ROOT/clock"; }
read_clock() { now=$(<"$FORGE_ROOT/clock"); }
`;

describe.skipIf(process.platform !== "linux").concurrent("a certificate authority's refusal", () => {
  /** Each order gets the next answer, or the last again. "ok" is a certificate. */
  const ORDER = `order() { printf x >>"$FORGE_ROOT/orders"; }
    answer() { head -n "$(wc -c <"$FORGE_ROOT/orders")" "$FORGE_ROOT/answers" | tail -n 1; }\n`;
  const clients = {
    Caddy: {
      steps: [run("load", "caddy", "eval", ': >"$work/caddy-since"'), run("order", "caddy", "await_certificates", "a")],
      programs: `systemctl() { order; }; journalctl() { answer; }; timeout() { [[ $(answer) == ok ]]; }; cp() { :; }`,
    },
    certbot: {
      steps: [run("order", "wildcard", "keep_trying", "order_wildcard", "*.a", "manual", "certbot")],
      programs: `certbot() { order; answer >>/var/log/letsencrypt/letsencrypt.log; [[ $(answer) == ok ]]; }`,
    },
  };

  it("to Caddy ends the run only once the second CA has refused too", async ({ expect }) => {
    const journal = `journalctl() { echo '${QUOTA}'; (($(<"$FORGE_ROOT/clock") < 50)) || echo '{"msg":"will retry"}'; }`;
    const server = standIn({
      clock: "0",
      "/run/forge/deadline": "185\n",
      "/etc/caddy/Caddyfile": "\tcert_issuer acme\n",
    });
    const programs = `${journal}; systemctl() { :; }; timeout() { false; }; cp() { :; }\n`;
    const result = (await server.send(clients.Caddy.steps, programs, "apply", CLOCK)).at(-1)!;
    expect(result.output).toContain("tls.fallback gave no certificate either");
    expect([Number(server.read("clock")), retryAtOf("tls", result)]).toEqual([50, "2030-01-02T03:04:05.000Z"]);
  });

  describe.for(Object.entries(clients))("to %s", ([, { steps, programs }]) => {
    const order = async (...answers: string[]) => {
      const earlier = { "/var/log/letsencrypt/letsencrypt.log": `${BUSY}\n${TYPE} retry after 2020-01-01 00:00:00\n` };
      const server = standIn({
        clock: "0",
        "/run/forge/deadline": "185\n",
        orders: "",
        answers: `${answers.join("\n")}\n`,
        ...earlier,
      });
      const result = (await server.send(steps, `${ORDER}${programs}\n`, "apply", CLOCK)).at(-1)!;
      return { result, orders: server.read("orders").length, seconds: Number(server.read("clock")) };
    };

    it("is waited out if it is busy", async ({ expect }) => {
      const { result, orders, seconds } = await order(BUSY, "HTTP 503: ", "ok");
      expect(result.exitCode, result.output).toBe(0);
      expect(orders).toBe(3);
      expect(seconds).toBeGreaterThanOrEqual(45);
    });

    it("ends the run with its time if it is a quota, after a busy answer too", async ({ expect }) => {
      const { result, orders } = await order(BUSY, QUOTA, "ok");
      expect([result.status, orders]).toEqual(["failed", 2]);
      expect(retryAtOf("tls", result)).toBe("2030-01-02T03:04:05.000Z");
    });

    it("is not called a quota if it stays busy until the cap", async ({ expect }) => {
      const { result, orders } = await order(BUSY);
      expect(result).toMatchObject({ exitCode: 1, output: expect.stringContaining("No quota is used up") });
      expect(orders).toBe(4);
      expect(retryAtOf("tls", result)).toBe("2030-01-01T00:05:00.000Z");
    });

    it("is not made up for another failure", async ({ expect }) => {
      const { result, orders } = await order("HTTP 403 unauthorized");
      expect([result.status, orders, retryAtOf("tls", result)]).toEqual(["failed", 1, undefined]);
    });
  });
});

describe.skipIf(process.platform !== "linux").concurrent("Docker Hub's limit", () => {
  /** Docker Hub refuses every pull, and ghcr.io gives what it is asked for. */
  const DOCKER = `timeout() { :; }; docker() {
    local images=$FORGE_ROOT/images
    case "$*" in
      'image inspect'*) grep -qxF -- "\${*: -1}" "$images" ;;
      pull*ghcr.io/* | tag*) echo "\${*: -1}" >>"$images" ;;
      pull* | *' up '*) printf x >>"$FORGE_ROOT/refused"; echo '${HUB_LIMIT}' >&2; return 1 ;;
    esac; }
    systemd-run() { shift 10; bash -c "$(declare -f docker); \${1//\\$\\$/\\$}" "\${@:2}"; }\n`;
  const server = () => standIn({ images: "", refused: "", "docker-compose.yml": '{"services":{}}' });

  it.for([
    ["ready", "start_pulls"],
    ["bake", "ensure_public_image"],
  ] as const)("does not stop %s from getting an image that ghcr.io has too", async ([library, routine], { expect }) => {
    const guest = server();
    const [result] = await guest.send([run("pull", library, routine, "ctfd/ctfd:3.8.7")], DOCKER);
    expect(result!.exitCode, result!.output).toBe(0);
    expect([guest.read("images"), guest.read("refused")]).toEqual(["ghcr.io/ctfd/ctfd:3.8.7\nctfd/ctfd:3.8.7\n", ""]);
  });

  it("fails a bake of any other image at once, with the fix", async ({ expect }) => {
    const guest = server();
    const [result] = await guest.send([run("pull", "bake", "ensure_public_image", "ctfd/ctfd-fork:1")], DOCKER);
    expect(result!.output).toMatch(/Docker Hub's limit.*copy of ctfd\/ctfd-fork:1 in another registry/);
    expect([guest.read("images"), guest.read("refused")]).toEqual(["", "x"]);
  });

  it("fails the app with a time to retry, which the app's own log cannot ask for", async ({ expect }) => {
    const [result] = await server().send([run("up", "app-images", "pull_app_image", "web:1", "-")], DOCKER);
    expect(retryAtOf("services", result!)).toBe("2030-01-01T01:00:00.000Z");
    const logged = { ...result!, output: `${result!.output}\nCompose could not bring up forge-app.` };
    expect(retryAtOf("services", logged)).toBeUndefined();
  });
});
