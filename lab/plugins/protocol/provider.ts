/** Speaks the resource provider protocol from the SDK's generated messages alone; the SDK proper takes a second to load. */
import * as grpc from "@grpc/grpc-js";
import { EngineClient } from "@pulumi/pulumi/proto/engine_grpc_pb";
import { LogRequest, LogSeverity } from "@pulumi/pulumi/proto/engine_pb";
import { ResourceProviderService } from "@pulumi/pulumi/proto/provider_grpc_pb";
import * as pb from "@pulumi/pulumi/proto/provider_pb";
import { Status } from "@pulumi/pulumi/proto/status_pb";
import { Any } from "google-protobuf/google/protobuf/any_pb";
import { Empty } from "google-protobuf/google/protobuf/empty_pb";
import { Struct } from "google-protobuf/google/protobuf/struct_pb";
import {
  diffOf,
  failuresOf,
  markSecrets,
  outputsIn,
  plannedChange,
  refreshedInputs,
  stateOf,
  unknowns,
} from "./lifecycle";
import { DetailedError, engineAddress, servePlugin } from "./server";
import { PartialFailure, type Context, type Provider, type ResourceType } from "./types";
import { plain, type Props } from "./values";

const SEVERITIES = { status: LogSeverity.INFO, warning: LogSeverity.WARNING, error: LogSeverity.ERROR };

const decode = (struct: Struct | undefined): Props => struct?.toJavaScript() ?? {};
// The trip through JSON drops `undefined`, which a Struct cannot hold.
const encode = (props: Props): Struct => Struct.fromJavaScript(JSON.parse(JSON.stringify(props)));

interface ResourceRequest {
  getUrn(): string;
  getName(): string;
  getType(): string;
  getTimeout?(): number;
}

function initFailed(type: ResourceType, inputs: Props, { message, created }: PartialFailure): DetailedError {
  const partial = new pb.ErrorResourceInitFailed()
    .setId(created.id)
    .setProperties(encode(stateOf(type, inputs, created.outputs)))
    .setInputs(encode(inputs))
    .setReasonsList([message]);
  const detail = new Any();
  detail.pack(partial.serializeBinary(), "pulumirpc.ErrorResourceInitFailed");
  const status = new Status().setCode(grpc.status.UNKNOWN).setMessage(message).setDetailsList([detail]);
  const metadata = new grpc.Metadata();
  metadata.add("grpc-status-details-bin", Buffer.from(status.serializeBinary()));
  return new DetailedError(message, metadata);
}

function changeIn(type: ResourceType, request: pb.DiffRequest | pb.UpdateRequest): [olds: Props, news: Props] {
  return plannedChange(type, {
    state: decode(request.getOlds()),
    oldInputs: decode(request.getOldInputs()),
    inputs: decode(request.getNews()),
    ignored: request.getIgnorechangesList(),
  });
}

function diff(type: ResourceType, request: pb.DiffRequest): pb.DiffResponse {
  const [olds, news] = changeIn(type, request);
  const changes = diffOf(type, olds, news);
  const replacing = changes.filter(({ key, path }) => type.replaces(key, path));
  const response = new pb.DiffResponse()
    .setChanges(pb.DiffResponse.DiffChanges[changes.length > 0 ? "DIFF_SOME" : "DIFF_NONE"])
    .setDiffsList([...new Set(changes.map(({ key }) => key))])
    .setReplacesList([...new Set(replacing.map(({ key }) => key))])
    .setDeletebeforereplace(replacing.length > 0 && Boolean(type.deletesBeforeReplacing?.(plain(news))))
    .setHasdetaileddiff(true);
  for (const change of changes) {
    const kind = pb.PropertyDiff.Kind[replacing.includes(change) ? (`${change.kind}_REPLACE` as const) : change.kind];
    response.getDetaileddiffMap().set(change.path, new pb.PropertyDiff().setKind(kind).setInputdiff(!type.diffsState));
  }
  return response;
}

/** Runs a provider plugin. Its launcher gives its version as the first argument. */
export function serveProvider(provider: Provider): void {
  const cancellation = new AbortController();
  let config: Props = {};
  let engine: EngineClient | undefined;

  const typeOf = (request: ResourceRequest): ResourceType => offered(provider.resources, request.getType());
  const contextOf = (request?: ResourceRequest, seconds = request?.getTimeout?.()): Context => ({
    name: request?.getName() ?? "",
    urn: request?.getUrn() ?? "",
    config,
    timeout: seconds ? AbortSignal.timeout(Math.ceil(seconds * 1000)) : new AbortController().signal,
    cancelled: cancellation.signal,
    log(kind, message) {
      const client = (engine ??= new EngineClient(engineAddress, grpc.credentials.createInsecure(), {
        "grpc.enable_http_proxy": 0,
      }));
      const entry = new LogRequest()
        .setSeverity(SEVERITIES[kind])
        .setMessage(message)
        .setEphemeral(kind === "status");
      return new Promise((resolve) => client.log(entry.setUrn(request?.getUrn() ?? ""), () => resolve()));
    },
  });

  servePlugin(ResourceProviderService, {
    cancel() {
      cancellation.abort();
      return new Empty();
    },
    configure(request: pb.ConfigureRequest) {
      config = plain(decode(request.getArgs()));
      provider.configure?.(config);
      return new pb.ConfigureResponse().setAcceptsecrets(true).setSupportspreview(true);
    },
    async invoke(request: pb.InvokeRequest) {
      const call = offered(provider.functions ?? {}, request.getTok());
      return new pb.InvokeResponse().setReturn(encode(await call(plain(decode(request.getArgs())), contextOf())));
    },
    check(request: pb.CheckRequest) {
      const type = typeOf(request);
      const news = decode(request.getNews());
      const inputs = markSecrets(type, type.fill?.(news, decode(request.getOlds()), request.getName()) ?? news);
      const failures = failuresOf(type, inputs).map(({ property, reason }) =>
        new pb.CheckFailure().setProperty(property).setReason(reason),
      );
      return new pb.CheckResponse().setInputs(encode(inputs)).setFailuresList(failures);
    },
    diff: (request: pb.DiffRequest) => diff(typeOf(request), request),
    async create(request: pb.CreateRequest) {
      const type = typeOf(request);
      const inputs = decode(request.getProperties());
      try {
        const { id, outputs } = request.getPreview()
          ? {
              id: type.previewId?.(request.getName()) ?? "",
              outputs: unknowns(type.computed.filter((key) => !(key in inputs))),
            }
          : await type.create(type.inputs.parse({ ...type.implied, ...plain(inputs) }), contextOf(request));
        return new pb.CreateResponse().setId(id).setProperties(encode(stateOf(type, inputs, outputs)));
      } catch (error) {
        throw error instanceof PartialFailure ? initFailed(type, inputs, error) : error;
      }
    },
    async update(request: pb.UpdateRequest) {
      const type = typeOf(request);
      const [state, inputs] = [decode(request.getOlds()), decode(request.getNews())];
      const wanted = { ...type.implied, ...plain(changeIn(type, request)[1]) };
      const context = contextOf(request, (!type.ignoresTimeouts && request.getTimeout()) || type.updateSeconds);
      const outputs = request.getPreview()
        ? unknowns(type.recomputed?.(state, inputs) ?? [])
        : await type.update?.(request.getId(), type.inputs.parse(wanted), plain(state), context);
      const known = { ...outputsIn(state, decode(request.getOldInputs())), ...inputs };
      return new pb.UpdateResponse().setProperties(encode(stateOf(type, known, outputs ?? {})));
    },
    async read(request: pb.ReadRequest) {
      const type = typeOf(request);
      const state = decode(request.getProperties());
      const outputs = type.read ? await type.read(request.getId(), plain(state), contextOf(request)) : {};
      if (!outputs) return new pb.ReadResponse();
      return new pb.ReadResponse()
        .setId(request.getId())
        .setProperties(encode(stateOf(type, state, outputs)))
        .setInputs(encode(refreshedInputs(type, decode(request.getInputs()), outputs)));
    },
    async delete(request: pb.DeleteRequest) {
      await typeOf(request).remove?.(request.getId(), plain(decode(request.getProperties())), contextOf(request));
      return new Empty();
    },
  });
}

function offered<T>(all: Record<string, T>, token: string): T {
  const one = all[token];
  if (!one) throw new Error(`The lab's stand-in has no ${token}. It has: ${Object.keys(all).join(", ") || "none"}.`);
  return one;
}
