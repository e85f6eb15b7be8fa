/** Stands in for `remote.Command` of the `command` provider, bad habits included. */
import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { mapValues } from "../../../core/data";
import { serveProvider } from "../protocol/provider";
import { resourceType } from "../protocol/types";
import { type Props, holdsUnknown, isObject, isSecret, secret, withoutNulls } from "../protocol/values";
import { CONNECTION_DEFAULTS } from "./dial";
import { commandSchema, run } from "./run";

const OUTPUTS = ["stdout", "stderr"];
const CREDENTIALS = ["password", "privateKey", "privateKeyPassword"];

const newId = (name: string): string => name + randomBytes(4).toString("hex");

/** Exactly as the original stores it, or that one would rerun every command of a stack that this one made. */
function filled(connection: Props): Props {
  const marked = mapValues(withoutNulls(connection), (value, key) => {
    if (key === "proxy" && isObject(value)) return filled(value);
    return CREDENTIALS.includes(key) ? secret(value) : value;
  });
  return { ...CONNECTION_DEFAULTS, ...marked };
}

const command = resourceType({
  inputs: commandSchema,
  fill(news) {
    const connection = isSecret(news.connection) ? news.connection.value : news.connection;
    return isObject(connection) ? { ...news, connection: filled(connection) } : news;
  },
  // A change inside `triggers` replaces too, but that is the SDK's doing, through `replaceOnChanges`.
  replaces: (_, path) => path === "triggers",
  secrecyIsChange: true,
  diffsState: true,
  previewId: newId,
  secrets: ["connection"],
  computed: OUTPUTS,
  // An input that is only added goes unnoticed here, so the preview keeps the old output although the script will run.
  recomputed(state, inputs) {
    const differs = (key: string): boolean => key in state && !isDeepStrictEqual(state[key], inputs[key]);
    return holdsUnknown(inputs) || Object.keys(commandSchema.shape).some(differs) ? OUTPUTS : [];
  },
  async create(inputs, context) {
    const outputs =
      inputs.create === undefined ? { stdout: "", stderr: "" } : await run(inputs.create, inputs, {}, context);
    return { id: newId(context.name), outputs };
  },
  async update(_, inputs, state, context) {
    const script = inputs.update ?? inputs.create;
    return script === undefined ? {} : run(script, inputs, state, context);
  },
  async remove(_, state, context) {
    if (typeof state.delete === "string") await run(state.delete, commandSchema.strip().parse(state), state, context);
  },
});

serveProvider({ resources: { "command:remote:Command": command } });
