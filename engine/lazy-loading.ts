/*
 * Makes Pulumi's SDK load in less than half the time. It requires the TypeScript compiler, npm's resolver and a tracing
 * stack as it starts, and a tenant uses none of them. Once this file is loaded, each of those waits for its first use,
 * and so do the SDK itself and each provider's package, which many commands never come to need.
 *
 * It changes how the whole process loads modules, so it is for processes of our own, never for a caller's.
 */
import Module from "node:module";
import { join, sep } from "node:path";

type Load = (request: string, parent: { filename?: string } | undefined, isMain: boolean) => object;

const IN_SDK = /[\\/]@pulumi[\\/]pulumi[\\/](?!node_modules[\\/])/;
const UNUSED = new RegExp(
  "^(\\./(automation|createClosure|parseFunction|rewriteSuper|analyzer)|@npmcli/arborist|normalize-package-data|fdir|semver|js-yaml|execa|tmp|@logdna/tail-file|" +
    // It would map a stack trace for every promise that the SDK makes.
    "source-map-support/register|" +
    "@opentelemetry/(resources|sdk-trace-.*|exporter-zipkin|instrumentation(-grpc)?))$",
);
/** The runner starts V8's debugger for the sake of serializing functions. The SDK also starts it when it comes to that. */
const DEBUGGER = "../../runtime/closure/v8Hooks";
/** Zod's messages in sixty languages. It loads the English ones by themselves. */
const ZOD_LOCALES = "../locales/index.cjs";
const OUR_CODE = join(__dirname, "..") + sep;
const SDKS = /^(@pulumi\/[\w-]+(\/runtime\/\w+)?|semver|ssh2)$/;
/** Those that the SDK calls as a whole, as the `default` of a module that has none. */
const CALLED = ["normalize-package-data", "execa", "@logdna/tail-file"];

function deferred(load: () => object, isCalled: boolean): object {
  let loaded: (object & { __esModule?: boolean }) | undefined;
  return new Proxy(
    {},
    {
      get(_, key) {
        // Compiled imports ask this first, and would copy every export of a module that said no.
        if (key === "__esModule") return true;
        loaded ??= load();
        return isCalled && key === "default" && !loaded.__esModule ? loaded : Reflect.get(loaded, key);
      },
    },
  );
}

const loader = Module as unknown as { _load: Load };
const loadNow = loader._load;
loader._load = function (request, parent, isMain) {
  const load = (): object => loadNow.call(this, request, parent, isMain);
  const from = parent?.filename ?? "";
  const canWait = IN_SDK.test(from) ? UNUSED.test(request) : from.startsWith(OUR_CODE) && SDKS.test(request);
  if (request === DEBUGGER && IN_SDK.test(from)) return { isInitializedAsync: async () => undefined };
  if (request === ZOD_LOCALES && from.includes(`${sep}zod${sep}`)) return deferred(load, false);
  return canWait ? deferred(load, CALLED.includes(request)) : load();
};
