import { expect, it, onTestFinished } from "vitest";
import { InputError } from "../../../core/errors";
import { launchGateway } from "../../../enrollment/gateway/launch";
import { enrollmentLog, listNodes } from "../../../enrollment/state";
import { GATEWAY_MAIN, clientOf, events, newConfig, openFor } from "./support";

it("keeps every node that a gateway answered before it was killed in a rush, and takes none of its tokens after", async () => {
  const config = await newConfig();
  const answered: string[] = [];
  let earlier: string[] = [];
  for (const [round, killAfter] of [1, 8, 15, 0].entries()) {
    const gateway = await launchGateway(GATEWAY_MAIN, config, openFor(3600));
    onTestFinished(() => gateway.close());
    const { enroll } = clientOf(config, gateway.listening.port);
    for (const token of earlier) expect((await enroll({ token })).status).toBe(403);
    await expect(gateway.revoke("nobody")).rejects.toThrow(InputError);
    if (killAfter === 0) break;

    const minted = await Promise.all(
      Array.from({ length: 20 }, (_, index) => gateway.mint({ node: `n${round}-${index}`, admin: "alice" })),
    );
    const killAt = answered.length + killAfter;
    await Promise.allSettled(
      minted.map(async ({ token, node }) => {
        if ((await enroll({ token })).status === 200 && answered.push(node) === killAt)
          process.kill(gateway.pid, "SIGKILL");
      }),
    );
    await expect(gateway.revoke("nobody")).rejects.toThrow("The gateway has stopped");
    earlier = minted.map(({ token }) => token);
  }
  const names = listNodes(config.state.folder).map(({ name }) => name);
  expect(names).toEqual(expect.arrayContaining(answered));
  expect(events(config.state.folder).flatMap(({ event, node }) => (event === "enrolled" ? node : []))).toEqual(names);
  expect(await enrollmentLog(config.state).verifyChain()).toMatchObject({ ok: true });
});
