export type { Fault } from "./clouds/faults";
export type { Suite } from "./clouds/world";
export { labUnavailable, startLab, stopLab } from "./lifecycle";
export { labHome } from "./paths";
export { insideLab, labStatus, runningLab } from "./running";
export type { ExistingMachine, GuestInfo, Lab, LabStatus, Part, Place } from "./types";
