export { backupTenant } from "./backup";
export { listBackups } from "./snapshots";
export { restoreTenant } from "./restore";
