const PROMPT_AFTER_MS = 1_500;

export const TOUCH_PROMPT = "Waiting for the token. Touch it whenever it blinks.";

/** PKCS#11 does not say that a key waits for a touch, so `prompt` is called whenever `work` is slow. */
export function promptingForTouch<T>(work: Promise<T>, prompt?: () => void): Promise<T> {
  const timer = setTimeout(() => prompt?.(), PROMPT_AFTER_MS);
  return work.finally(() => clearTimeout(timer));
}
