import { messageOf } from "../../core/errors";
import { serialQueue } from "../../core/lock";
import type { ProcessResult } from "../../core/process";
import { ipv6Of } from "../network/addresses";
import type { GuestInfo } from "../types";
import { Boot, type Hardware } from "./boot";
import type { Disk, GuestRequest } from "./disk";

/** One machine through all of its boots. */
export class Guest {
  private boot?: Boot;
  private removed = false;
  private readonly inTurn = serialQueue();

  constructor(
    private readonly request: GuestRequest,
    private readonly hardware: Hardware,
  ) {}

  get info(): GuestInfo {
    const { id, hostname, suite, userData } = this.request;
    const ipv4 = this.hardware.address;
    return { id, hostname, ipv4, ipv6: ipv6Of(ipv4), suite, running: this.boot !== undefined, userData };
  }

  install(image: string): Promise<void> {
    return this.inTurn(async () => {
      await this.hardware.disk.create(image, this.request);
      await this.powerOn();
    });
  }

  async exec(argv: string[], input?: string): Promise<ProcessResult> {
    const boot = await this.inTurn(async () => this.boot);
    if (!boot) throw new Error(`The guest ${this.request.id} is not running.`);
    return boot.exec(argv, input);
  }

  reboot(): Promise<void> {
    return this.inTurn(async () => {
      await this.release()?.shutDown();
      await this.powerOn();
    });
  }

  shutDown(): Promise<void> {
    return this.inTurn(async () => this.release()?.shutDown());
  }

  /** Nothing else is done to the machine until `use` has finished. */
  withDisk<T>(use: (disk: Disk) => Promise<T>): Promise<T> {
    return this.inTurn(() => use(this.hardware.disk));
  }

  kill(): Promise<void> {
    return this.inTurn(async () => this.release()?.cutPower());
  }

  remove(): Promise<void> {
    this.removed = true;
    return this.inTurn(async () => {
      await this.release()?.cutPower();
      await this.hardware.disk.remove();
    });
  }

  private release(): Boot | undefined {
    const { boot } = this;
    this.boot = undefined;
    return boot;
  }

  private async powerOn(): Promise<void> {
    if (this.removed) return;
    const boot = (this.boot = await Boot.begin(this.hardware));
    boot.ended
      .then((how) =>
        this.inTurn(async () => {
          // If we stopped this boot ourselves, there is nothing to do. Otherwise the guest halted or asked to reboot.
          if (this.boot !== boot) return;
          this.release();
          if (how === "reboot") await this.powerOn();
        }),
      )
      .catch((error: unknown) => console.error(`${this.request.id}: ${messageOf(error)}`));
  }
}
