import { type Command, Option } from "commander";
import { createInterface } from "node:readline";
import { Writable } from "node:stream";
import { InputError } from "../core/errors";
import { Secret } from "../core/secret";
import type { TokenAccess } from "../enrollment/organisation/keys";
import { tokenAddress } from "../enrollment/token/address";
import type { FoundToken } from "../enrollment/token/pkcs11";
import { TOUCH_PROMPT } from "../enrollment/token/touch";
import type { TokenAddress } from "../enrollment/token/types";
import type { Invocation } from "./invocation";
import { oneLine } from "./output/text";

const MAX_PIN_BYTES = 1024;

export interface TokenFlags extends Partial<TokenAddress> {
  pinStdin?: boolean;
}

export function withTokenAddress(command: Command): Command {
  return command
    .optionsGroup("The token:")
    .option("--module <path>", "its PKCS#11 module (default: $HIVEFORGE_PKCS11_MODULE, or OpenSC's)")
    .option("--key-id <hex>", "the key that signs (default: 01)")
    .option("--encryption-key-id <hex>", "the key that decrypts, if it is another")
    .option("--serial <number>", "which, if several are plugged in");
}

export function withToken(command: Command): Command {
  return withTokenAddress(command).addOption(
    new Option("--pin-stdin", "read the PIN from standard input instead of asking"),
  );
}

export function tokenAccess(invocation: Invocation, flags: TokenFlags): TokenAccess {
  if (!flags.pinStdin && !invocation.stdin.isTTY) {
    throw InputError.at("PIN", "there is no terminal to ask on. Pipe the PIN in, with --pin-stdin.");
  }
  return {
    env: invocation.env,
    address: tokenAddress(invocation.env, flags),
    askPin: (token) => askPin(invocation, token),
    askTouch: touchPrompt(invocation),
  };
}

/** It prompts once, however many signatures the command takes. */
export function touchPrompt(invocation: Invocation): () => void {
  let prompted = false;
  return () => {
    if (!prompted) invocation.err.line(TOUCH_PROMPT);
    prompted = true;
  };
}

async function askPin(invocation: Invocation, { label, lastTry }: FoundToken): Promise<Secret> {
  if (lastTry && !invocation.stdin.isTTY) {
    throw InputError.at(
      "PIN",
      "one more wrong PIN locks this token, so a piped one is not sent. Type it at a terminal.",
    );
  }
  if (lastTry) invocation.err.warn("One more wrong PIN locks this token.");
  const line = invocation.stdin.isTTY
    ? await typedUnseen(invocation, `PIN for ${oneLine(label)}: `)
    : await firstLine(invocation);
  const pin = line.replace(/^\uFEFF/, "");
  // Neither is sent, since it would cost one of the token's few tries.
  if (pin === "") throw InputError.at("PIN", "none was given.");
  if (/[\p{Cc}\uFFFD]/u.test(pin) || pin.length > MAX_PIN_BYTES)
    throw InputError.at("PIN", "is not one short line of UTF-8.");
  return new Secret(pin);
}

function typedUnseen({ stdin, err }: Invocation, prompt: string): Promise<string> {
  const nowhere = new Writable({ write: (_chunk, _encoding, done) => done() });
  const keys = createInterface({ input: stdin, output: nowhere, terminal: true, historySize: 0 });
  // Only now is the terminal's echo off.
  err.write(prompt);
  return new Promise<string>((resolve) => keys.once("line", resolve).once("close", () => resolve(""))).finally(() => {
    keys.close();
    err.line();
  });
}

async function firstLine({ stdin }: Invocation): Promise<string> {
  let bytes = Buffer.of();
  for await (const chunk of stdin) {
    bytes = Buffer.concat([bytes, Buffer.from(chunk as Buffer)]);
    if (bytes.includes("\n") || bytes.length > MAX_PIN_BYTES) break;
  }
  return bytes.toString().split(/[\r\n]/)[0] ?? "";
}
