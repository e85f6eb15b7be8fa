/** A request that is turned down, with the HTTP status that says why. */
export class HttpError extends Error {
  override name = "HttpError";

  constructor(
    readonly statusCode: number,
    message: string,
  ) {
    super(message);
  }
}

export function unknownTenant(slug: string): HttpError {
  return new HttpError(404, `There is no tenant "${slug}". GET /tenants lists those that there are.`);
}
