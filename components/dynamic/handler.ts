/** The part of Pulumi's dynamic provider interface that our resources use. It runs in a process of its own. */
export interface Handler<Inputs, Derived> {
  /** Completes new inputs from the last ones. Unlike what `derive` gives, the result is known in a preview. */
  carryOver?(accepted: Inputs, proposed: Inputs): Inputs;
  /** Reasons to refuse an edit, in a preview too. `accepted` are the last inputs. */
  objections?(accepted: Inputs, proposed: Inputs): string[];
  /** Reasons outside the stack to refuse, asked on every run: the first one and previews too. */
  obstacles?(proposed: Inputs, accepted?: Inputs): Promise<string[]>;
  isStale(stored: Inputs & Derived, inputs: Inputs): boolean | Promise<boolean>;
  /** Creates the resource, or with `stored` updates it. The result is stored along with the inputs. */
  derive(inputs: Inputs, stored?: Inputs & Derived): Promise<Derived>;
  /** Must not fail: nothing may stand in the way of a destroy. */
  deleted?(stored: Inputs & Derived): Promise<void>;
}
