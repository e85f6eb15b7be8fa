/** The part of a move that happens on the two servers. Every call is audited, can be repeated, and throws if it fails. */
import type { Operation } from "../../shared/audited-operation";
import type { Copied, DataSurvey, End, Pair, Serving, Switched } from "./types";

export type * from "./types";

/** Changes nothing. */
export declare function surveyData(operation: Operation, from: End): Promise<DataSurvey>;

/** Gives the new server the certificates, the ACME accounts and the VPN's key. Call it between its `services` and its `tls`. */
export declare function seed(pair: Pair): Promise<void>;

/** Brings the images over, makes the app's containers without starting them, and copies until the rest is small. */
export declare function copyData(pair: Pair): Promise<Copied>;

/**
 * Holds the visitors, stops the old app, copies the rest, starts and proves the new app, and forwards to it. The old
 * server does that by itself, so it ends with one app serving whatever becomes of this process.
 */
export declare function switchOver(pair: Pair): Promise<Switched>;

/** Asks the old server, whose answer is the one that counts. */
export declare function whoServes(operation: Operation, from: End): Promise<Serving>;

/**
 * Has the old server serve again, with whatever the new app has written. It needs no login to the new server.
 * @param isNewGone The new server no longer exists, so what it wrote is given up.
 */
export declare function takeBack(operation: Operation, from: End, options?: { isNewGone?: boolean }): Promise<void>;

/** Removes all that a move put on this server, which ends the forwarding. An app that has moved away stays stopped. */
export declare function cleanUp(operation: Operation, end: End): Promise<void>;
