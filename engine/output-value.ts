import * as pulumi from "@pulumi/pulumi";

/**
 * The value of an Output, or undefined if it is unknown. It calls `promise()`, which the SDK marks as internal, because
 * in a preview `apply` never runs for a provider's setting that is left out.
 */
export async function valueOf<Value>(value: pulumi.Output<Value> | Value): Promise<Value | undefined> {
  return pulumi.Output.isInstance(value)
    ? (value as unknown as { promise(): Promise<Value> }).promise()
    : (value as Value);
}
