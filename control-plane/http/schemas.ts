/** Has Fastify check requests, shape answers and write its OpenAPI document from zod's schemas. */
import swagger from "@fastify/swagger";
import type { FastifyInstance, FastifyTypeProvider, RawServerDefault } from "fastify";
import { readFileSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { z } from "zod";
import { pathTo } from "../../core/data";
import { HttpError } from "../http-error";
import { problemDetails } from "../views";
import { PROBLEM_TYPE } from "./problems";

interface ZodTypes extends FastifyTypeProvider {
  validator: this["schema"] extends z.ZodType ? z.output<this["schema"]> : unknown;
  serializer: this["schema"] extends z.ZodType ? z.input<this["schema"]> : unknown;
}

export type App = FastifyInstance<RawServerDefault, IncomingMessage, ServerResponse, FastifyInstance["log"], ZodTypes>;

declare module "fastify" {
  interface FastifyContextConfig {
    /** The route needs no token. */
    open?: boolean;
  }
  interface FastifyRequest {
    /** The name of its token, for the audit log. */
    actor: string;
  }
  interface FastifySchema {
    /** The JSON Schema of a body that the route checks by itself, to give every problem with its fix. */
    documentedBody?: object;
    /** The media type of an answer that is not JSON. */
    streams?: string;
  }
}

export const pageSize = (most: number, usual: number): z.ZodType<number> =>
  z.coerce.number().int().min(1).max(most).default(usual);
export const flag = z.stringbool().optional();
/** Text that PostgreSQL can be asked about. */
export const plainText = z
  .string()
  .max(1000)
  .regex(/^[^\0]*$/, "must not hold a NUL character");

function jsonSchema(schema: unknown, io: "input" | "output"): object | undefined {
  if (!(schema instanceof z.ZodType)) return undefined;
  const { $schema, ...rest } = z.toJSONSchema(schema, { io });
  return rest;
}

function plainMessage(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "unrecognized_keys") return `takes no ${issue.keys.join(", ")}. See /openapi.json`;
  if (issue.code !== "invalid_type") return undefined;
  return issue.input === undefined ? "is missing" : `must be of the type ${issue.expected}`;
}

export async function useSchemas(app: FastifyInstance): Promise<App> {
  app.setValidatorCompiler<z.ZodType>(({ schema }) => (data) => {
    const { data: value, error } = schema.safeParse(data, { error: plainMessage });
    if (!error) return { value };
    const faults = error.issues.map(({ path, message }) => `${pathTo("", path.join(".") || "request")}: ${message}`);
    return { error: new HttpError(400, `${faults.join("; ")}.`) };
  });
  // Parsing drops whatever the schema does not name.
  app.setSerializerCompiler<z.ZodType>(
    ({ schema }) =>
      (data) =>
        JSON.stringify(schema.parse(data)),
  );

  const problem = {
    description: "A problem",
    content: { [PROBLEM_TYPE]: { schema: jsonSchema(problemDetails, "output") } },
  };
  const { version } = JSON.parse(readFileSync(require.resolve("hiveforge/package.json"), "utf8")) as {
    version: string;
  };
  await app.register(swagger, {
    openapi: {
      openapi: "3.1.0",
      info: { title: "hiveforge", version },
      components: { securitySchemes: { token: { type: "http", scheme: "bearer" } } },
      security: [{ token: [] }],
    },
    transform: ({ schema = {}, url, route }) => {
      const { params, querystring, body, documentedBody, response = {}, streams, ...rest } = schema;
      const answers = Object.entries(response as object).map(([code, each]) => [code, jsonSchema(each, "output")]);
      const requests = Object.entries({ params, querystring, body }).filter(([, each]) => each);
      const stream = streams && {
        200: { description: "Text", content: { [streams]: { schema: { type: "string" } } } },
      };
      return {
        url,
        schema: {
          ...rest,
          ...Object.fromEntries(requests.map(([part, each]) => [part, jsonSchema(each, "input")])),
          ...(documentedBody && { body: documentedBody }),
          ...(route.config?.open && { security: [] }),
          response: { ...Object.fromEntries(answers), ...stream, default: problem },
        },
      };
    },
  });
  return app.withTypeProvider<ZodTypes>();
}
