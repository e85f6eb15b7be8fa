import type { Data } from "./compose";

/** For CTFd, whose image runs as its own user, and for the registry, which owns all its files. Neither binds a low port. */
export const CONFINED: Data = {
  security_opt: ["no-new-privileges:true"],
  cap_drop: ["ALL"],
  // Threads count too.
  pids_limit: 1024,
};

/** For `app.image`. Many images start as root, take over their data, bind port 80 and then become another user. */
export const CONFINED_UNKNOWN_IMAGE: Data = {
  ...CONFINED,
  cap_add: ["CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "NET_BIND_SERVICE", "SETGID", "SETUID"],
  pids_limit: 4096,
};
