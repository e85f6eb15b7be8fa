import type { ManagedRun } from "../../core/managed-run";
import { Stack } from "../../engine/stack";
import { secretsOf } from "../../spec/mask";
import type { TenantSpec } from "../../spec/types";
import { TenantState, cloudSubjectOf } from "./state";

/** A stack that runs hiveforge's own program, for one tenant. */
export class TenantStack extends Stack {
  /** The prefix of its resources' names, which a stack of somebody's own program has chosen. */
  private tenantName?: string;

  async read(): Promise<TenantState> {
    const state = new TenantState(await this.contents());
    this.tenantName ??= state.name;
    return state;
  }

  /** Sets the spec that the next `up` or preview builds. A stack that exists must have been read. */
  configure(spec: TenantSpec, run: Pick<ManagedRun, "allowReplace" | "zone" | "moves" | "spare"> = {}): Promise<void> {
    return this.setInput({
      config: { "hiveforge:resourceName": this.tenantName },
      main: {
        key: "hiveforge:tenant",
        value: spec,
        isSecret: secretsOf(spec).length > 0 || spec.app.files !== undefined,
      },
      run,
    });
  }

  protected override subjectOf(urn: string): string | undefined {
    return cloudSubjectOf(urn, this.tenantName);
  }
}
