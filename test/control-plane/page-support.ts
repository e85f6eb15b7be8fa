import { join } from "node:path";
import type { Browser, Page } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { waitFor } from "../../core/retry";
import { accessibilityFaults } from "../support/browser";
import { TOKEN } from "./support";

const PATIENCE_MS = 120_000;
const DESKTOP = { width: 1360, height: 850 };
const PHONE = { width: 375, height: 750 };

/** A new profile at that address. The test fails if the page throws, breaks its policy, leaks the token or calls out. */
export async function visit(browser: Browser, origin: string, fragment = "") {
  const context = await browser.newContext({ viewport: DESKTOP, reducedMotion: "reduce", locale: "en-US" });
  context.setDefaultTimeout(PATIENCE_MS);
  const faults: string[] = [];
  context.on("weberror", (error) => faults.push(`threw ${error.error().stack}`));
  context.on("dialog", (dialog) => void (faults.push(`asked ${dialog.message()}`), dialog.dismiss()));
  context.on("console", (line) => /^Failed to load resource/.test(line.text()) || faults.push(`logged ${line.text()}`));
  context.on("request", (request) => {
    if (new URL(request.url()).origin !== origin || request.url().includes(TOKEN)) faults.push(`got ${request.url()}`);
  });
  const page = await context.newPage();
  page.on("framenavigated", (frame) => frame.url().includes(TOKEN) && faults.push(`went to ${frame.url()}`));
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  await page.goto(`${origin}/${fragment}`);
  return page;
}

export async function signIn(page: Page, token = TOKEN) {
  await page.getByLabel("API token").fill(token);
  await page.keyboard.press("Enter");
}

export const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
export const link = (page: Page, name: string | RegExp) => page.getByRole("link", { name, exact: true });
export const heading = (page: Page, name: string) => page.getByRole("heading", { name, exact: true });
export const sees = (page: Page, text: string | RegExp) => page.getByText(text).first().waitFor();
export const eventually = <T>(read: () => T | Promise<T>) => expect.poll(read, { timeout: PATIENCE_MS });

/** The next such request reaches the service, and its answer does not reach the page. */
export async function loseAnswer(page: Page, method: string, path: RegExp) {
  let isLost = false;
  await page.route(path, async (route) => {
    if (isLost || route.request().method() !== method) return route.fallback();
    isLost = true;
    await route.fetch();
    await route.abort();
  });
}

export function hasFocus(page: Page, selector: string) {
  return waitFor(
    `the focus on ${selector}`,
    120,
    async () => (await page.locator(`${selector}:focus`).count()) || undefined,
  );
}

/** Checks the view's accessibility. With HIVEFORGE_SCREENSHOTS set to a folder, it saves how each variant looks. */
export async function inspect(page: Page, name: string) {
  const folder = process.env.HIVEFORGE_SCREENSHOTS;
  const variants = [
    ...(folder
      ? ([
          [PHONE, "light"],
          [DESKTOP, "dark"],
        ] as const)
      : []),
    [PHONE, "dark"],
    [DESKTOP, "light"],
  ] as const;
  for (const [size, colorScheme] of variants) {
    const variant = `${name}-${size.width}-${colorScheme}`;
    await page.setViewportSize(size);
    await page.emulateMedia({ colorScheme });
    if (folder) await page.evaluate("scrollTo(0, 0)");
    if (folder) await page.screenshot({ path: join(folder, `${variant}.png`), fullPage: true });
    expect.soft(await accessibilityFaults(page), variant).toEqual([]);
  }
}
