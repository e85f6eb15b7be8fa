export { backupAll, verifyAllBackups } from "./all";
export { backupTenant } from "./backup";
export { listBackups } from "./snapshots";
export { restoreTenant } from "./restore";
export { verifyBackup } from "./verify";
