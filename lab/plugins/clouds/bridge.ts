/** Words a stand-in's errors as Pulumi's bridge to Terraform does: logged once, and then returned in another form. */
import { messageOf } from "../../../core/errors";
import type { Context, ResourceType } from "../protocol/types";

type Wording = (message: string, subject: string) => { logged: string; returned: string };

function worded(type: ResourceType, wording: Wording): ResourceType {
  const reporting =
    <Args extends unknown[], Result>(verb: string, call: (...args: Args) => Promise<Result>) =>
    async (...args: Args): Promise<Result> => {
      try {
        return await call(...args);
      } catch (error) {
        const context = args.at(-1) as Context;
        const { logged, returned } = wording(messageOf(error), verb && `${verb} ${context.urn}: `);
        await context.log("error", logged);
        // The same error, since it may carry a resource that was made all the same.
        throw Object.assign(error as Error, { message: returned });
      }
    };
  return {
    ...type,
    create: reporting("", type.create),
    update: type.update && reporting("updating", type.update),
    read: type.read && reporting("refreshing", type.read),
    remove: type.remove && reporting("deleting", type.remove),
  };
}

/** For a resource whose original is written with Terraform's older SDK. */
export function likeSdkV2(provider: string, type: ResourceType): ResourceType {
  const listed = (message: string): string => `1 error occurred:\n\t* ${message}\n\n`;
  return worded(type, (message, subject) => ({
    logged: `  sdk-v2/provider2.go:571: sdk.helper_schema: ${message}: provider=${provider}@${process.argv[2]}`,
    returned: subject.startsWith("updating") ? listed(subject + listed(message)) : subject + listed(message),
  }));
}

/** For one that is written with Terraform's plugin framework, whose errors are a summary, a colon and a detail. */
export function likeFramework(type: ResourceType): ResourceType {
  return worded(type, (message) => ({
    logged: `[ERROR] ${message.replace(/^(.*?): (.*)$/s, "$2: $1")}`,
    returned: message,
  }));
}
