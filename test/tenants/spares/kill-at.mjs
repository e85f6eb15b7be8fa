// Loaded into a command, which it kills just before or after that puts a file in place or removes one.
import fs from "node:fs";

const at = process.env.KILL_AT && JSON.parse(process.env.KILL_AT);
delete process.env.KILL_AT;
if (at) {
  const original = fs[at.call];
  fs[at.call] = (...args) => {
    const matches = new RegExp(at.path).test(String(args[at.call === "rmSync" ? 0 : 1]));
    if (matches && at.when === "before") process.kill(process.pid, "SIGKILL");
    const result = original(...args);
    if (matches) process.kill(process.pid, "SIGKILL");
    return result;
  };
}
