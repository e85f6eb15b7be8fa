import { readFileSync } from "node:fs";
import { ApiClient } from "../../clouds/http";
import { InputError, messageOf } from "../../core/errors";
import type { Environment } from "../../core/home";

export interface ChangedFile {
  filename: string;
  previous_filename?: string;
}

interface Comment {
  id: number;
  body?: string;
  user?: { login: string } | null;
}

interface Event {
  pull_request?: {
    number: number;
    head: { sha: string; repo: { full_name: string } | null };
    base: { repo: { full_name: string } };
  };
}

const PAGE_SIZE = 100;
/** GitHub lists no more of a pull request's files. */
const MAX_FILES = 3000;
/** Who a workflow's own token comments as. */
const AUTHOR = "github-actions[bot]";

function setting(env: Environment, name: string): string {
  const value = env[name];
  if (value) return value;
  throw InputError.at(
    name,
    "is not set. This command is for GitHub Actions; elsewhere, use `hiveforge preview --markdown`.",
  );
}

/** The pull request that a workflow runs for. */
export class PullRequest {
  private readonly client: ApiClient;

  private constructor(
    private readonly repository: string,
    private readonly token: string,
    private readonly number: number,
    readonly commit: string,
  ) {
    this.client = new ApiClient("GitHub", repository, token);
  }

  /** Undefined for one from a fork or from Dependabot, which gets no secrets and may not comment. */
  static from(env: Environment): PullRequest | undefined {
    const { pull_request: pull } = JSON.parse(readFileSync(setting(env, "GITHUB_EVENT_PATH"), "utf8")) as Event;
    if (!pull) throw InputError.at("GITHUB_EVENT_PATH", "holds no pull request. Run the workflow `on: pull_request`.");
    if (pull.head.repo?.full_name !== pull.base.repo.full_name || env.GITHUB_ACTOR === "dependabot[bot]")
      return undefined;
    const repository = `${setting(env, "GITHUB_API_URL")}/repos/${pull.base.repo.full_name}`;
    return new PullRequest(repository, setting(env, "GITHUB_TOKEN"), pull.number, pull.head.sha);
  }

  /** Undefined if there are more than GitHub lists. */
  async changedFiles(): Promise<ChangedFile[] | undefined> {
    const files = await this.list<ChangedFile>(`/pulls/${this.number}/files`);
    return files.length < MAX_FILES ? files : undefined;
  }

  /** Whether a later commit has been pushed, whose own run has the last word. */
  async isOutdated(): Promise<boolean> {
    return (await this.client.get<{ head: { sha: string } }>(`/pulls/${this.number}`)).body.head.sha !== this.commit;
  }

  /** Leaves exactly one comment that starts with the marker, or none if there was none and it is not `worthANewOne`. */
  async keepComment(marker: string, text: string, worthANewOne: boolean): Promise<void> {
    const body = marker + text;
    const comments = await this.list<Comment>(`/issues/${this.number}/comments`);
    // Anyone can write the marker, or quote it.
    const [first, ...doubles] = comments.filter((each) => each.user?.login === AUTHOR && each.body?.startsWith(marker));
    if (first && first.body !== body) await this.write("PATCH", `/issues/comments/${first.id}`, body);
    if (!first && worthANewOne) await this.write("POST", `/issues/${this.number}/comments`, body);
    for (const { id } of doubles) await this.client.delete(`/issues/comments/${id}`);
  }

  private async list<Item>(path: string): Promise<Item[]> {
    const all: Item[] = [];
    for (let page = 1; ; page++) {
      const { body } = await this.client.get<Item[]>(`${path}?per_page=${PAGE_SIZE}&page=${page}`);
      all.push(...body);
      if (body.length < PAGE_SIZE) return all;
    }
  }

  /** Never repeated, which could make a second comment. */
  private async write(method: string, path: string, body: string): Promise<void> {
    const response = await fetch(this.repository + path, {
      method,
      headers: { authorization: `Bearer ${this.token}`, "content-type": "application/json", "user-agent": "hiveforge" },
      body: JSON.stringify({ body }),
      signal: AbortSignal.timeout(60_000),
    }).catch((error: Error) => {
      throw new Error(`GitHub did not answer ${method} ${path}: ${messageOf(error.cause ?? error)}`);
    });
    const answer = await response.text();
    if (response.ok) return;
    const fix = response.status === 403 ? " Give the job the permission `pull-requests: write`." : "";
    throw new Error(`GitHub refused the comment: ${response.status} ${answer.slice(0, 300)}${fix}`);
  }
}
