import { messageOf } from "../../core/errors";
import type { Environment } from "../../core/home";
import { cachedByFile } from "../file-cache";
import { continues } from "../organisation/chain";
import { loadOrganisation, saveOrganisation } from "../organisation/file";
import type { Organisation } from "../organisation/record";
import { organisationFile } from "../paths";

/** This machine's copy of the organisation's record. It only moves forward, so a removed admin stays removed. */
export class HeldRecord {
  private held: Organisation;
  private readonly followFile = cachedByFile(organisationFile, (env) => {
    try {
      this.held = this.successor(loadOrganisation(env));
    } catch (error) {
      this.warn(`Keeping revision ${this.held.revision} of the organisation's record: ${messageOf(error)}`);
    }
  });

  constructor(
    private readonly env: Environment,
    private readonly warn: (message: string) => void,
  ) {
    this.held = loadOrganisation(env);
  }

  current(): Organisation {
    this.followFile(this.env);
    return this.held;
  }

  /** Takes a later revision from another member. */
  adopt(later: Organisation): void {
    this.current();
    saveOrganisation(this.env, (this.held = this.successor(later)));
  }

  private successor(offered: Organisation): Organisation {
    if (continues(offered, this.held)) return offered;
    throw new Error(
      `revision ${offered.revision} of ${offered.name} does not follow from revision ${this.held.revision}.`,
    );
  }
}
