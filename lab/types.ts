import type { ProcessResult } from "../core/process";
import type { Fault } from "./clouds/faults";
import type { PublishedRecord, Suite } from "./clouds/world";

export type Say = (line: string) => void;

/** The product runs in the `hub`; the `peer` is some other machine on the internet. */
export type Place = "hub" | "peer";

export interface GuestInfo {
  id: string;
  hostname: string;
  ipv4: string;
  ipv6: string;
  suite: Suite;
  running: boolean;
  userData?: string;
}

/** A server that no cloud knows of. */
export interface ExistingMachine {
  /** @default "bookworm" */
  suite?: Suite;
  hostname: string;
  /** @default false */
  cloudInit?: boolean;
  userData?: string;
  rootKeys?: string[];
  rootPassword?: string;
  /** A shell script, run as root on the machine's disk before its first boot. It can use apt. */
  setup?: string;
}

/** A guest is named by its id or its address. */
export interface Controls {
  /** Returns an id for `clearFault`. */
  addFault(fault: Fault): Promise<string>;
  /** Clears one fault, or all of them. */
  clearFault(id?: string): Promise<void>;
  /** How many requests have met a fault. */
  faultHits(id: string): Promise<number>;
  guests(): Promise<GuestInfo[]>;
  /** Runs a command as root, as on a console: neither sshd nor the network has to work. */
  guestExec(guest: string, argv: string[], options?: { input?: string }): Promise<ProcessResult>;
  /** Runs a script on a cloud's private image, such as `linode-image-1004`, without booting it. Returns its output. */
  snapshotExec(snapshot: string, script: string): Promise<string>;
  /** Cuts the power. The guest's cloud goes on listing it. */
  killGuest(guest: string): Promise<void>;
  /** Shrinks the guest's disk to what it holds, or gives it its size back. */
  fillDisk(guest: string, full: boolean): Promise<void>;
  /** Drops every packet for a port, on open connections too. */
  blockPort(guest: string, port: number, blocked: boolean): Promise<void>;
  /** Resolves once the machine has finished booting. */
  createMachine(machine: ExistingMachine): Promise<GuestInfo>;
  removeMachine(guest: string): Promise<void>;
  /** Replaces the records kept by hand in a zone. Names are given in full. */
  setRecords(zone: string, records: (Omit<PublishedRecord, "ttl"> & { ttl?: number })[]): Promise<void>;
  /** Makes the resolver forget the misses that it has cached. */
  flushResolver(): Promise<void>;
}

export interface Lab extends Controls {
  /** The whole environment for a command that runs inside the lab. */
  readonly env: Record<string, string>;
  /** What to spawn in order to run `argv` inside the lab. It becomes `argv`, so signals and exit codes pass through. */
  command(argv: readonly string[], options?: { from?: Place }): string[];
}

export interface Part {
  name: string;
  kind: "real" | "stand-in";
  detail: string;
}

export interface LabStatus {
  running: boolean;
  home: string;
  guests: Omit<GuestInfo, "userData">[];
  parts: Part[];
}

/** A network namespace, alive for as long as the process that holds it. */
export interface Namespace {
  pid: number;
  /** The kernel's name for it, such as `net:[4026532000]`. */
  name: string;
}

/** What later commands need to know of a lab that is up. */
export interface LabState {
  namespaces: Record<Place, Namespace>;
  /** Settings that the lab adds to the environment. */
  env: Record<string, string>;
  parts: Part[];
}
