import * as pulumi from "@pulumi/pulumi";
import { MockMonitor, type Mocks } from "@pulumi/pulumi/runtime/mocks";
import * as sdkState from "@pulumi/pulumi/runtime/state";

export type MockedResource = pulumi.runtime.MockResourceArgs;
export type MockedResult = pulumi.runtime.MockResourceResult;

/** Whether the program runs against mocks, its own tests' or a dry run's. The SDK has no function that tells. */
export function underMocks(): boolean {
  return (pulumi.runtime.getMonitor() as unknown) instanceof MockMonitor;
}

/** What the Automation API uses to give an inline program state of its own. The SDK's types leave it out. */
interface SdkState {
  withLocalStorage<T>(program: () => T): T;
  getStore(): { settings: object };
}

/**
 * Runs a program against mocks that nothing else in the process sees. The SDK's `setMocks` would also replace the
 * monitor of a Pulumi program that called us.
 */
export function underOwnMocks<T>(mocks: Mocks, program: () => T): T {
  const { withLocalStorage, getStore } = sdkState as unknown as SdkState;
  return withLocalStorage(() => {
    const store = getStore();
    const options = {
      project: "hiveforge",
      stack: "dry-run",
      organization: "",
      monitorAddr: "mock",
      dryRun: false,
    };
    Object.assign(store.settings, { options, monitor: new MockMonitor(mocks) });
    Object.assign(store, {
      config: {},
      supportsSecrets: true,
      supportsResourceReferences: true,
      supportsDeletedWith: true,
      supportsAliasSpecs: true,
    });
    return program();
  });
}
