/** Stands in for pulumi-language-nodejs: it starts the SDK's own runner on the program. */
import { LanguageRuntimeService } from "@pulumi/pulumi/proto/language_grpc_pb";
import * as pb from "@pulumi/pulumi/proto/language_pb";
import { Empty } from "google-protobuf/google/protobuf/empty_pb";
import { createRequire } from "node:module";
import { join } from "node:path";
import { type Child, start } from "../../core/process";
import { engineAddress, servePlugin } from "./protocol/server";
import { HELD_BACK_ROOTS } from "./roots";

/** The runner's exit code once it has shown the user an error itself. */
const ALREADY_REPORTED = 32;
const GRACE_MS = 5000;

const running = new Set<Child>();

function runnerFor(folder: string): string {
  try {
    return createRequire(join(folder, "index.js")).resolve("@pulumi/pulumi/cmd/run");
  } catch {
    throw new Error("It looks like the Pulumi SDK has not been installed. Have you run `pulumi install`?");
  }
}

function startProgram(request: pb.RunRequest, info: pb.ProgramInfo): Child {
  const options = info.getOptions()?.toJavaScript() ?? {};
  const flags = Object.entries({
    monitor: request.getMonitorAddress(),
    engine: engineAddress,
    organization: request.getOrganization(),
    project: request.getProject(),
    "root-directory": info.getRootDirectory(),
    stack: request.getStack(),
    pwd: info.getProgramDirectory(),
    parallel: String(request.getParallel()),
  }).flatMap(([flag, value]) => (value ? [`--${flag}`, value] : []));
  const config = request
    .getConfigMap()
    .getEntryList()
    .map(([key, value]) => [key.replace(":", ":config:"), value]);
  const args = [
    ...String(options.nodeargs ?? "")
      .split(/\s+/)
      .filter(Boolean),
    runnerFor(info.getProgramDirectory()),
    ...flags,
    ...(request.getDryrun() ? ["--dry-run"] : []),
    info.getEntryPoint(),
    ...request.getArgsList(),
  ];
  const env = {
    ...process.env,
    NODE_EXTRA_CA_CERTS: process.env[HELD_BACK_ROOTS] || undefined,
    PULUMI_CONFIG: JSON.stringify(Object.fromEntries(config)),
    PULUMI_CONFIG_SECRET_KEYS: JSON.stringify(request.getConfigsecretkeysList()),
    ...(options.typescript !== false && { PULUMI_NODEJS_TYPESCRIPT: "true" }),
    ...(typeof options.tsconfig === "string" && { PULUMI_NODEJS_TSCONFIG_PATH: options.tsconfig }),
  };
  return start([process.execPath, ...args], { env, stdio: ["ignore", "inherit", "inherit"], dieWithParent: true });
}

async function run(request: pb.RunRequest): Promise<pb.RunResponse> {
  const program = startProgram(request, request.getInfo() ?? new pb.ProgramInfo());
  running.add(program);
  const { code, signal } = await program.ended.finally(() => running.delete(program));
  const response = new pb.RunResponse();
  if (code === ALREADY_REPORTED) return response.setBail(true);
  return code === 0 ? response : response.setError(`Program exited with non-zero exit code: ${signal ? -1 : code}`);
}

async function interruptPrograms(): Promise<void> {
  await Promise.all([...running].map((program) => program.stop("SIGINT", GRACE_MS)));
}

process.on("SIGINT", () => void interruptPrograms().finally(() => process.exit()));
process.on("SIGTERM", () => process.exit(1));

servePlugin(LanguageRuntimeService, {
  run,
  cancel() {
    void interruptPrograms();
    return new Empty();
  },
  // The lab has installed every plugin already, and each resource names the version that it wants.
  getRequiredPackages: () => new pb.GetRequiredPackagesResponse(),
  getProgramDependencies: () => new pb.GetProgramDependenciesResponse(),
  runtimeOptionsPrompts: () => new pb.RuntimeOptionsResponse(),
  about: () => new pb.AboutResponse().setExecutable(process.execPath).setVersion(process.version),
});
