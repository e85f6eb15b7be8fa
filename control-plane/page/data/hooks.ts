import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { type ApiError, WORKER_MS, api, asApiError, lostSince, now } from "./api";
import { isVisible } from "./value";

export interface Resource<T> {
  data?: T;
  error?: ApiError;
  /** `data` belongs to the previous path. It stays in view until the new path has answered. */
  isStale: boolean;
  reload(): void;
}

const HIDDEN_MS = 30_000;
const RECONNECT_MS = 2_000;
const LEAST_GAP_MS = 200;

/** Keeps an answer fresh, with one request at a time however often it is told to reload. */
export function useResource<T>(path: string, everyMs: number): Resource<T> {
  const [state, setState] = useState<{ path?: string; data?: T; error?: ApiError }>({});
  const loader = useRef<() => void>();
  useEffect(() => {
    let [isOver, isLoading, isWanted, timer] = [false, false, false, 0];
    async function load(): Promise<void> {
      if (isLoading) return void (isWanted = true);
      [isLoading, isWanted] = [true, false];
      clearTimeout(timer);
      const answer = await api<T>(path).then(
        (data) => ({ data }),
        (error: unknown) => ({ error: asApiError(error) }),
      );
      if (isOver) return;
      isLoading = false;
      setState((last) => ({ path, data: last.path === path ? last.data : undefined, ...answer }));
      const usualMs = lostSince.current === null ? everyMs : RECONNECT_MS;
      timer = setTimeout(() => void load(), isWanted ? LEAST_GAP_MS : isVisible.current ? usualMs : HIDDEN_MS);
    }
    loader.current = () => void load();
    loader.current();
    const unwatch = isVisible.watch((visible) => visible && void load());
    return () => {
      isOver = true;
      clearTimeout(timer);
      unwatch();
    };
  }, [path, everyMs]);
  const isStale = state.path !== path;
  const reload = useCallback(() => loader.current?.(), []);
  return { data: state.data, error: isStale ? undefined : state.error, isStale, reload };
}

/** For what a worker has to fetch from a server: it is asked for once, and again only on `reload`. */
export function useSlowResource<T>(path: string): Resource<T> {
  const [round, setRound] = useState(0);
  const [state, setState] = useState<{ asked?: string; data?: T; error?: ApiError }>({});
  const asked = `${round} ${path}`;
  useEffect(() => {
    const stop = new AbortController();
    api<T>(path, { signal: AbortSignal.any([stop.signal, AbortSignal.timeout(WORKER_MS)]) }).then(
      (data) => stop.signal.aborted || setState({ asked, data }),
      (error: unknown) => stop.signal.aborted || setState({ asked, error: asApiError(error) }),
    );
    return () => stop.abort();
  }, [asked]);
  const isStale = state.asked !== asked;
  const reload = useCallback(() => setRound((last) => last + 1), []);
  return { data: state.data, error: isStale ? undefined : state.error, isStale, reload };
}

/** Calls `onChange` when `value` changes, but not for its first. */
export function useChange(value: unknown, onChange: (before: unknown) => void): void {
  const last = useRef(value);
  useEffect(() => {
    if (last.current !== value) onChange(last.current);
    last.current = value;
  }, [value]);
}

export interface Action {
  isBusy: boolean;
  error?: ApiError;
  /** Does nothing while the last call is under way. */
  run(work: () => Promise<unknown>): void;
  /** Forgets the error. */
  reset(): void;
  /** A form's `onSubmit`, which runs `work`. */
  submit(work: () => Promise<unknown>): (event: Event) => void;
}

export function useAction(): Action {
  const [state, setState] = useState<Pick<Action, "isBusy" | "error">>({ isBusy: false });
  const isBusy = useRef(false);
  function run(work: () => Promise<unknown>): void {
    if (isBusy.current) return;
    isBusy.current = true;
    setState({ isBusy: true });
    work()
      .finally(() => (isBusy.current = false))
      .then(
        () => setState({ isBusy: false }),
        (error: unknown) => setState({ isBusy: false, error: asApiError(error) }),
      );
  }
  const submit: Action["submit"] = (work) => (event) => {
    event.preventDefault();
    run(work);
  };
  return { ...state, run, submit, reset: () => setState({ isBusy: isBusy.current }) };
}

/** The time, with a new rendering every so often. */
export function useNow(everyMs: number): number {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick(Date.now()), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
  return now();
}
