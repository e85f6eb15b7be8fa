import * as grpc from "@grpc/grpc-js";
import { PluginInfo } from "@pulumi/pulumi/proto/plugin_pb";
import { mapValues } from "../../../core/data";
import { messageOf } from "../../../core/errors";

const MAX_MESSAGE_BYTES = 400 * 1024 * 1024;

/** The engine starts a plugin with its own address as the last argument. */
export const engineAddress = process.argv.at(-1) ?? "";

type Handler = (request: never) => unknown;

/** An error that carries gRPC trailers. */
export class DetailedError extends Error {
  constructor(
    message: string,
    readonly metadata: grpc.Metadata,
  ) {
    super(message);
  }
}

/** Serves on loopback and prints the port, as the engine expects. Methods that are left out answer "unimplemented". */
export function servePlugin(service: object, handlers: Record<string, Handler>): void {
  const unary =
    (handle: Handler): grpc.handleUnaryCall<unknown, unknown> =>
    ({ request }, reply) => {
      Promise.resolve(request as never)
        .then(handle)
        .then(
          (response) => reply(null, response),
          (error: unknown) => {
            const metadata = error instanceof DetailedError ? error.metadata : undefined;
            reply({ code: grpc.status.UNKNOWN, details: messageOf(error), metadata });
          },
        );
    };
  const server = new grpc.Server({ "grpc.max_receive_message_length": MAX_MESSAGE_BYTES });
  const getPluginInfo = (): PluginInfo => new PluginInfo().setVersion(process.argv[2] ?? "");
  server.addService(service as grpc.ServiceDefinition, mapValues({ getPluginInfo, ...handlers }, unary));
  server.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createInsecure(), (error, port) => {
    if (error) throw error;
    console.log(port);
  });

  // An engine that was killed cannot stop its plugins.
  const engine = process.ppid;
  setInterval(() => process.ppid === engine || process.exit(1), 1000);
}
