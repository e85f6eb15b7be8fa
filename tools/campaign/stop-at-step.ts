/*
 * Loaded into a command under test, which it stops once that has printed a given text. A step may take less time than
 * the campaign needs to notice it.
 */
const text = process.env.HIVEFORGE_CAMPAIGN_STOP_AT;
// The processes that the command starts are not to stop.
delete process.env.HIVEFORGE_CAMPAIGN_STOP_AT;

const write = process.stderr.write.bind(process.stderr);
if (text) {
  process.stderr.write = (chunk: string | Uint8Array, ...rest: never[]): boolean => {
    const result = write(chunk, ...rest);
    if (String(chunk).includes(text)) {
      process.stderr.write = write;
      process.kill(process.pid, "SIGSTOP");
    }
    return result;
  };
}

export {};
