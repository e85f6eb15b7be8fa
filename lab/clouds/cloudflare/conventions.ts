/** The envelope that Cloudflare puts around every answer. */
import { pageOf, ApiError, type Call, type Reply } from "../api";

export function failure(code: number, message: string): unknown {
  return { success: false, errors: [{ code, message }], messages: [], result: null };
}

export function refusal(status: number, code: number, message: string): ApiError {
  return new ApiError(status, message, { body: failure(code, message) });
}

export function success(result: unknown, more: object = {}): Reply {
  return { body: { success: true, errors: [], messages: [], result, ...more } };
}

export function list({ query }: Call, all: unknown[], sizes: { usual: number; max: number }): Reply {
  const page = Number(query.get("page") ?? 1);
  const size = Math.min(Number(query.get("per_page") ?? sizes.usual), sizes.max);
  if (![page, size].every((count) => Number.isInteger(count) && count > 0)) {
    throw refusal(400, 1004, "page and per_page must be positive integers");
  }
  const { items, pages } = pageOf(all, page, size);
  return success(items, {
    result_info: { page, per_page: size, count: items.length, total_count: all.length, total_pages: pages },
  });
}
