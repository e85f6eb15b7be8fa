// A stand-in for a YubiKey's PIV application, after NIST SP 800-73-4 and Yubico's extensions, behind the real pcscd.
// It runs in namespaces of its own, where it plugs into vsmartcard's virtual reader. piv.ts starts and controls it.
import { spawn } from "node:child_process";
import { X509Certificate, constants, createPrivateKey, privateDecrypt } from "node:crypto";
import { connect } from "node:net";

const VPCD_PORT = 35963;
const hex = (text) => Buffer.from(text, "hex");
const ATR = hex("3bfd1300008131fe158073c021c057597562694b657940");
const OBJECT_OF_SLOT = { "9a": "5fc105", "9c": "5fc10a", "9d": "5fc10b", "9e": "5fc101" };
const POLICY = { never: 1, once: 2, always: 3 };

const card = { keys: {}, pin: "", tries: 3, firmware: "050403", plugged: false, pinsSent: 0, awaitsTouch: false };
let [verified, received, unsent] = [false, Buffer.of(), Buffer.of()];
let socket, touch;

function tlv(tag, ...parts) {
  const value = Buffer.concat(parts);
  const { length } = value;
  const size = length < 128 ? [length] : length < 256 ? [0x81, length] : [0x82, length >> 8, length & 255];
  return Buffer.concat([hex(tag), Buffer.from(size), value]);
}

function object(tag) {
  if (tag === "7e") return tlv("7e", tlv("4f", hex("a000000308000010000100")), tlv("5f2f", hex("4000")));
  const guid = tlv("34", hex("0123456789abcdef0123456789abcdef"));
  if (tag === "5fc102") return tlv("53", tlv("30", hex("d4e739da739ced39ce739d836858210842108421c84210c3eb")), guid);
  const key = card.keys[Object.keys(OBJECT_OF_SLOT).find((slot) => OBJECT_OF_SLOT[slot] === tag)];
  return key && tlv("53", tlv("70", new X509Certificate(key.certificate).raw), tlv("71", hex("00")), tlv("fe"));
}

function verify(p1, data) {
  if (p1 === 0xff) verified = false;
  if (data.length > 0) card.pinsSent++;
  if (card.tries === 0) return "6983";
  if (data.length > 0) {
    verified = data.toString("latin1").replace(/\xff+$/, "") === card.pin;
    card.tries = verified ? 3 : card.tries - 1;
  }
  return verified || p1 === 0xff ? "9000" : `63c${card.tries}`;
}

async function authenticate(key, data) {
  if (key.pinPolicy !== "never" && !verified) return "6982";
  if (key.touchPolicy === "always") {
    card.awaitsTouch = true;
    await new Promise((resolve) => (touch = resolve));
    card.awaitsTouch = false;
  }
  const result = privateDecrypt({ key: key.key, padding: constants.RSA_NO_PADDING }, data.subarray(-256));
  return tlv("7c", tlv("82", result));
}

function metadata({ key, pinPolicy = "once", touchPolicy = "never" }) {
  const { n, e } = createPrivateKey(key).export({ format: "jwk" });
  return Buffer.concat([
    tlv("01", hex("07")),
    tlv("02", Buffer.of(POLICY[pinPolicy], touchPolicy === "always" ? 2 : 1)),
    tlv("03", hex("01")),
    tlv("04", tlv("81", Buffer.from(n, "base64url")), tlv("82", Buffer.from(e, "base64url"))),
  ]);
}

/** Answers with data, or with a status in hex. */
function perform(instruction, p1, p2, data) {
  const key = card.keys[p2.toString(16)];
  switch (instruction) {
    case 0xa4:
      if (!data.toString("hex").startsWith("a000000308")) return "6a82";
      return tlv("61", tlv("4f", hex("000010000100")), tlv("79", tlv("4f", hex("a000000308"))));
    case 0xcb:
      return object(data.subarray(2).toString("hex")) ?? "6a82";
    case 0x20:
      return verify(p1, data);
    case 0x87:
      return key ? authenticate(key, data) : "6a86";
    case 0xfd:
      return hex(card.firmware);
    case 0xf7:
      return card.firmware < "050300" ? "6d00" : key ? metadata(key) : "6a88";
    case 0xc0:
      return unsent;
    default:
      return "6d00";
  }
}

/** Commands and answers are both chained, 256 bytes at a time. */
async function answer(apdu) {
  const [cla, instruction, p1, p2, length] = apdu;
  received = Buffer.concat([received, apdu.subarray(5, 5 + length)]);
  if (cla & 0x10) return hex("9000");
  const result = await perform(instruction, p1, p2, received);
  received = Buffer.of();
  if (typeof result === "string") return hex(result);
  const size = (apdu.length === 5 ? length : apdu[5 + length]) || 256;
  unsent = result.subarray(size);
  const status = unsent.length === 0 ? hex("9000") : Buffer.of(0x61, unsent.length > 255 ? 0 : unsent.length);
  return Buffer.concat([result.subarray(0, size), status]);
}

/** vpcd's messages begin with their length. One of a single byte asks for the ATR, or else resets the card. */
function plug() {
  const own = (socket = connect({ host: "127.0.0.1", port: VPCD_PORT, noDelay: true }));
  const send = (bytes) => own.write(Buffer.concat([Buffer.of(bytes.length >> 8, bytes.length & 255), bytes]));
  let heard = Buffer.of();
  own.on("error", () => undefined).on("close", () => (socket = undefined));
  own.on("data", (chunk) => {
    heard = Buffer.concat([heard, chunk]);
    while (heard.length >= 2 && heard.length >= 2 + heard.readUInt16BE()) {
      const message = heard.subarray(2, 2 + heard.readUInt16BE());
      heard = heard.subarray(2 + message.length);
      if (message.length > 1) void answer(message).then(send);
      else if (message[0] === 4) send(ATR);
      else verified = false;
    }
  });
}

const pcscd = spawn("pcscd", ["--foreground", "--config", process.argv[2]], { stdio: "ignore" });
setInterval(() => (card.plugged ? socket || plug() : socket?.destroy()), 50);
process.on("message", ({ touched, ...changes }) => {
  Object.assign(card, changes);
  if (touched) touch?.();
  process.send(card);
});
process.on("disconnect", () => {
  pcscd.kill("SIGKILL");
  process.exit();
});
