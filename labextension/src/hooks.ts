import {
  createContext,
  useCallback,
  useContext,
  useEffect,
  useState,
  useSyncExternalStore
} from 'react';
import type { LiveQuery } from './live-query';
import type { IRewind } from './tokens';

/** Provides the extension's services to components. */
export const RewindContext = createContext<IRewind>(null!);

/** Return the extension's services. */
export const useRewind = () => useContext(RewindContext);

/** Return the state of `query`, and rerender when it changes. */
export function useLiveQuery<T>(query: LiveQuery<T>) {
  return useSyncExternalStore(query.subscribe, () => query.state);
}

/** Return the current checkpoints, and rerender when they change. */
export function useHistory() {
  const { value, error } = useLiveQuery(useRewind().history);
  return { ...value, error };
}

/** Return the draft under `key`, and its setter. Setting undefined deletes the draft. */
export function useDraft(key: string) {
  const { drafts } = useRewind();
  // An emptied field stays empty while it is shown, though it has no draft.
  const [edit, setEdit] = useState<{ key: string; text?: string }>();
  const setText = (text: string | undefined) => {
    drafts.setText(key, text);
    setEdit({ key, text });
  };
  return [edit?.key === key ? edit.text : drafts.getText(key), setText] as const;
}

/** Return whether the CSS media `query` matches, and rerender when that changes. */
export function useMediaQuery(query: string): boolean {
  const subscribe = useCallback(
    (listener: () => void) => {
      const list = matchMedia(query);
      list.addEventListener('change', listener);
      return () => list.removeEventListener('change', listener);
    },
    [query]
  );
  return useSyncExternalStore(subscribe, () => matchMedia(query).matches);
}

/** Return `value` once it has not changed for `delayMs`. */
export function useDebouncedValue<T>(value: T, delayMs: number): T {
  const [debouncedValue, setDebouncedValue] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setDebouncedValue(value), delayMs);
    return () => clearTimeout(timer);
  }, [value, delayMs]);
  return debouncedValue;
}

/** Call `load` whenever it or `revision` changes. The previous `value` stays while `loading`. */
export function useAsync<T>(load: () => Promise<T>, revision?: unknown) {
  const [state, setState] = useState<{ inputs?: unknown[]; value?: T; error?: string }>({});
  useEffect(() => {
    let isCurrent = true;
    const inputs = [load, revision];
    load().then(
      value => isCurrent && setState({ inputs, value }),
      ({ message }: Error) => isCurrent && setState({ inputs, error: message })
    );
    return () => void (isCurrent = false);
  }, [load, revision]);
  const { inputs, value, error } = state;
  return { value, error, loading: inputs?.[0] !== load || inputs[1] !== revision };
}
