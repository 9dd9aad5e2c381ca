import * as React from 'react';
import { useAsync, useDebouncedValue, useHistory, useLiveQuery, useRewind } from '../hooks';
import { buildTreeRows, findSelectedRow, insertRunRows, type IRow, type RowId } from './rows';
import { buildSearchRows, filterBestMatches } from './search';

const SEARCH_DEBOUNCE_MS = 150;

/** Return the picker's rows, selection and search. `preferredThread` gives the first selection. */
export function useRowList(preferredThread: string | null) {
  const rewind = useRewind();
  const { api, trans } = rewind;
  const { checkpoints, error } = useHistory();
  const runs = useLiveQuery(rewind.runs).value;
  const [searchText, setSearchText] = React.useState('');
  const [expandedIds, setExpandedIds] = React.useState(new Set<RowId>());
  const [selectedId, setSelectedId] = React.useState<RowId>();

  const typedQuery = searchText.trim();
  const query = useDebouncedValue(typedQuery, typedQuery ? SEARCH_DEBOUNCE_MS : 0);
  const search = useAsync(
    React.useCallback(
      async () => query && { query, matches: await api.post('checkpoints', { text: query }) },
      [api, query]
    ),
    checkpoints
  );
  const result = (typedQuery && search.value) || undefined;
  const searchRows = React.useMemo(
    () => result && buildSearchRows(checkpoints ?? [], result.matches, result.query, trans),
    [result, checkpoints, trans]
  );
  const treeRows = React.useMemo(
    () => insertRunRows(buildTreeRows(checkpoints ?? [], expandedIds), runs ?? [], expandedIds),
    [checkpoints, runs, expandedIds]
  );
  const rows: IRow[] = searchRows ?? treeRows;
  const thread = preferredThread ?? checkpoints?.at(-1)?.thread ?? null;
  const selectedRow =
    rows.find(({ id }) => id === selectedId) ??
    findSelectedRow<IRow>(searchRows ? filterBestMatches(searchRows) : rows, thread);
  const hasSearchFailed = query === typedQuery && !search.loading && search.error !== undefined;
  return {
    ...{ rows, thread, selectedRow, expandedIds, searchText, hasSearchFailed },
    /** The text that `rows` match. */
    query: result?.query ?? '',
    isLoaded: checkpoints !== undefined,
    isSearching: (result?.query ?? '') !== typedQuery && !hasSearchFailed,
    error: error ?? (hasSearchFailed ? search.error : undefined),
    selectRow: ({ id }: IRow) => setSelectedId(id),
    toggleRow: ({ id }: IRow) => {
      const ids = new Set(expandedIds);
      setExpandedIds(ids.delete(id) ? ids : ids.add(id));
    },
    /** A new text selects its best match, and an empty one keeps the selected match. */
    setSearchText: (text: string) => {
      setSearchText(text);
      setSelectedId(text.trim() ? undefined : selectedRow?.id);
    }
  };
}
