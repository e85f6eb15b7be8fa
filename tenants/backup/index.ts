export { backupTenant } from "./backup";
export { listBackups } from "./catalog";
export { restoreTenant } from "./restore";
