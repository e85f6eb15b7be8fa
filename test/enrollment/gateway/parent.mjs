// Stands where the window does: it launches the gateway, and passes calls on to it.
import { fileURLToPath } from "node:url";
import { launchGateway } from "../../../dist/enrollment/gateway/launch.js";

const main = fileURLToPath(new URL("../../../dist/enrollment/gateway/main.js", import.meta.url));
const window = { closesAt: new Date(Date.now() + 3_600_000).toISOString(), admits: async () => true };
let gateway;

process.on("disconnect", () => process.exit());
process.on("message", async ({ id, method, argument }) => {
  try {
    const result =
      method === "launch" ? (gateway = await launchGateway(main, argument, window)) : await gateway[method](argument);
    process.send({ id, result });
  } catch (error) {
    process.send({ id, error: error.message });
  }
});
