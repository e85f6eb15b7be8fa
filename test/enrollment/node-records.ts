import type { Environment } from "../../core/home";
import { loadOrganisation } from "../../enrollment/organisation/file";
import { stateFolder } from "../../enrollment/paths";
import { listNodes } from "../../enrollment/state";

/** The nodes that a machine keeps. */
export const nodeRecords = async (env: Environment) => listNodes(stateFolder(env, loadOrganisation(env)));

export const nodeRecord = async (env: Environment, name: string) =>
  (await nodeRecords(env)).find((node) => node.name === name);
