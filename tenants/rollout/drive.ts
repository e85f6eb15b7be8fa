/* Runs a rollout in this process. Each step is stored before the next, so a killed process can be resumed. */
import { messageOf } from "../../core/errors";
import { serialQueue } from "../../core/lock";
import { pause } from "../../core/retry";
import { runHolder } from "../../state/tenant-lock";
import { progressOf } from "../shared/session";
import { changeTenant } from "./change-tenant";
import { describeChanges } from "./changes";
import { allEnded, inTurns } from "./in-turns";
import { inspectTenant } from "./inspect";
import { type SteerOptions, isDryRun } from "./options";
import { SUSPENDED, begin, finishIfDone, leave, looked, runEnded, skip, stop, tryAgain } from "./outcomes";
import { afterStart, waitBeforeStart } from "./pace";
import { asStored } from "./plan";
import type { CommandMember, Edit, Records, RolloutRecord } from "./records";
import { noteRotation } from "./rotation";
import { appliesSpecs } from "./types";
import { LOOK_EVERY_MS, isLookDue, lookAt, sitesOf } from "./watch";
import { currentWave, planWaves } from "./waves";

export class Driver {
  private readonly inTurn = serialQueue();
  private readonly edits: Map<string, Edit>;

  constructor(
    private readonly records: Records,
    private readonly record: RolloutRecord,
    edits: readonly Edit[],
    private readonly options: SteerOptions,
  ) {
    this.edits = new Map(edits.map((edit) => [edit.wanted.spec.slug, edit]));
  }

  async run(): Promise<void> {
    const { record } = this;
    while (await this.mayGoOn()) {
      planWaves(record, record.members);
      finishIfDone(record, record.members);
      await this.save();
      await this.runWave(currentWave(record.members));
    }
    await this.save();
  }

  private async mayGoOn(): Promise<boolean> {
    const { record, options } = this;
    await this.records.takeCancellation(record);
    if (options.signal?.aborted) stop(record, messageOf(options.signal.reason));
    return record.state === "running";
  }

  private save(): Promise<void> {
    return this.inTurn(() => this.records.save(this.record));
  }

  private note(message: string, slug?: string): void {
    progressOf({ ...this.options, slug }).note(message);
  }

  private editOf({ slug }: CommandMember): Edit {
    return this.edits.get(slug) as Edit;
  }

  private async runWave(wave: readonly CommandMember[]): Promise<void> {
    const [first] = wave;
    if (!first) return;
    this.note(`${first.wave === 0 ? "Canary" : `Wave ${first.wave}`}: ${wave.map(({ slug }) => slug).join(", ")}.`);
    // An error of our own, such as a lost database, stops the rollout, and lets the runs in hand end.
    const orStop = (work: Promise<void>): Promise<void> => work.catch((error) => stop(this.record, messageOf(error)));
    const watches: Promise<void>[] = [];
    await inTurns(wave, async (member) => {
      if (member.outcome === "pending") await orStop(this.change(member));
      watches.push(orStop(this.watch(member)));
    });
    await allEnded(watches);
  }

  private async pace({ wanted }: Edit): Promise<void> {
    const { record, options } = this;
    if (isDryRun(options) || !(await this.mayGoOn())) return;
    const wait = waitBeforeStart(record.pacedUntil);
    record.pacedUntil = afterStart(record.pacedUntil, wanted.spec, record.action);
    await pause(wait, options.signal);
  }

  private async change(member: CommandMember): Promise<void> {
    const { record, options } = this;
    const edit = this.editOf(member);
    if (record.reverting && !edit.before) return skip(member, "The rollout created it, and a revert destroys nothing.");
    await this.pace(edit);
    if (!(await this.mayGoOn())) return;
    const { condition, reasonToSkip } = await inspectTenant(
      this.records.storage,
      member.slug,
      edit.before,
      options,
      record.action,
    );
    if (!(await this.mayGoOn())) return;
    if (reasonToSkip) return skip(member, reasonToSkip);
    const isFirst = !member.isTouched;
    if (isFirst && condition !== member.condition) {
      member.condition = condition;
      // Another may now be the better canary.
      if (member.wave === 0) return;
    }
    if (record.reverting && edit.before) member.changes = describeChanges(asStored(edit.wanted), edit.before);
    begin(member);
    await this.save();
    const ending = await changeTenant(record, edit, isFirst, options);
    if (ending === "edited") {
      member.isTouched = !isFirst;
      skip(member, "It has been edited or destroyed since the rollout was planned.");
    } else {
      member.leftovers = ending.leftovers ?? member.leftovers;
      if (ending.rotation) noteRotation(member, ending.rotation);
      if (ending.failure !== null && options.signal?.aborted) tryAgain(member);
      else runEnded(record, member, ending.failure);
    }
    await this.save();
  }

  private async watch(member: CommandMember): Promise<void> {
    const { record, options } = this;
    const { slug } = member;
    const { before, wanted } = this.editOf(member);
    const spec = (record.reverting || !appliesSpecs(record.action)) && before ? before : wanted.spec;
    if (member.watch?.leftMs) this.note(`Watching ${slug} for ${Math.ceil(member.watch.leftMs / 1000)} s.`, slug);
    // The time for which no process ran the rollout was not watched.
    if (member.watch) member.watch.at = Date.now();
    while (member.watch) {
      const isDue = isLookDue(member.watch, Date.now());
      if (!(await pause(isDue ? 0 : LOOK_EVERY_MS / 10, options.signal))) return;
      if (isDue) await this.count(member, isDryRun(options) ? null : await lookAt(sitesOf(spec)));
    }
    if (member.outcome !== "pending") this.note(`${slug}: ${member.outcome}.`, slug);
    await this.save();
  }

  /** A site that someone has suspended, or is rebooting, is not down through this rollout. */
  private async count(member: CommandMember, problem: string | null): Promise<void> {
    const { record, options, records } = this;
    if (problem) {
      const { reasonToSkip } = await inspectTenant(records.storage, member.slug, undefined, options);
      if (reasonToSkip === SUSPENDED) return leave(record, member, `${SUSPENDED} So it was not watched to the end.`);
      if (await runHolder(member.slug, options.env ?? process.env))
        return void (await pause(LOOK_EVERY_MS, options.signal));
    }
    looked(record, member, problem);
  }
}
