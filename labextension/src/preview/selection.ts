import type { Change, Hunk, Resolution } from '../api';

/** The user's choices in a preview, by change or hunk key, as a request takes them. */
export interface ISelection {
  exclude: string[];
  choices: Record<string, Resolution>;
  hunk_texts: Record<string, string>;
}

export type HunkResolution = Resolution | 'edited';

export const EMPTY_SELECTION: ISelection = { exclude: [], choices: {}, hunk_texts: {} };

/** Exclude the change with `key` if it is included, and include it otherwise. */
export function toggleChange(selection: ISelection, key: string): ISelection {
  const otherKeys = selection.exclude.filter(otherKey => otherKey !== key);
  return {
    ...selection,
    exclude: selection.exclude.includes(key) ? otherKeys : [...otherKeys, key]
  };
}

/** Exclude all `changes` if none is excluded, and include all otherwise. */
export function toggleAllChanges(selection: ISelection, changes: Change[]): ISelection {
  return {
    ...selection,
    exclude: selection.exclude.length === 0 ? changes.map(({ key }) => key) : []
  };
}

/** Return the resolution that the user chose for `hunk`, if any. */
export function getHunkResolution(
  { choices, hunk_texts }: ISelection,
  { key }: Hunk
): HunkResolution | undefined {
  return Object.hasOwn(hunk_texts, key) ? 'edited' : choices[key];
}

/** Return the key of the text typed for `hunk`. It stays the same if the current text changes. */
export function getHunkDraftKey({ key }: Change, { their_line, theirs }: Hunk): string {
  return ['hunk', key, their_line, theirs].join('\n');
}

/** Resolve a hunk of `change`. An edit starts from `draft`, else the version chosen before. */
export function resolveHunk(
  selection: ISelection,
  change: Change,
  hunk: Hunk,
  resolution: HunkResolution,
  draft?: string
): ISelection {
  if (resolution === 'edited' && draft !== undefined) {
    return setEditorText(selection, change, hunk, draft);
  }
  const others = clearResolution(selection, change, hunk);
  if (resolution !== 'edited') {
    return { ...others, choices: { ...others.choices, [hunk.key]: resolution } };
  }
  const text = selection.choices[hunk.key] === 'overwrite' ? hunk.theirs : hunk.mine;
  return { ...others, hunk_texts: { ...others.hunk_texts, [hunk.key]: normalizeLineEnds(text) } };
}

/** Resolve every conflict alike, except a broken merge, which these choices may repair. */
export function resolveAllConflicts(
  selection: ISelection,
  changes: Change[],
  resolution: Resolution
): ISelection {
  const keys = changes
    .filter(({ conflict }) => conflict)
    .flatMap(({ key, hunks }) =>
      hunks.length > 0
        ? hunks.filter(hunk => !hunk.is_whole || hunks.length === 1).map(hunk => hunk.key)
        : [key]
    );
  const choices = Object.fromEntries(keys.map(key => [key, resolution]));
  return { ...selection, choices, hunk_texts: {} };
}

/** Return the number of hunks and whole units in `changes` that are conflicts. */
export function countConflicts(changes: Change[]): number {
  return changes.reduce(
    (sum, { conflict, hunks }) => sum + (hunks.length || (conflict ? 1 : 0)),
    0
  );
}

/** Return the edited text of `hunk` as a text area shows it, without its final line end. */
export function getEditorText({ hunk_texts }: ISelection, hunk: Hunk): string {
  const text = hunk_texts[hunk.key];
  return endsWithNewline(hunk) ? text.replace(/\n$/, '') : text;
}

/** Store the content of a text area as the text of `hunk`. An empty one deletes the lines. */
export function setEditorText(
  selection: ISelection,
  change: Change,
  hunk: Hunk,
  text: string
): ISelection {
  const others = clearResolution(selection, change, hunk);
  const hunkText = text && endsWithNewline(hunk) ? `${text}\n` : text;
  return { ...others, hunk_texts: { ...others.hunk_texts, [hunk.key]: hunkText } };
}

/** Also clears the choice for the whole unit, which would override a new choice for `hunk`. */
function clearResolution(selection: ISelection, { hunks }: Change, hunk: Hunk): ISelection {
  const choices = { ...selection.choices };
  const hunk_texts = { ...selection.hunk_texts };
  for (const { key } of [hunk, ...hunks.filter(({ is_whole }) => is_whole)]) {
    delete choices[key];
    delete hunk_texts[key];
  }
  return { ...selection, choices, hunk_texts };
}

function endsWithNewline({ mine, theirs, after }: Hunk): boolean {
  return after !== '' || /[\r\n]$/.test(mine || theirs);
}

function normalizeLineEnds(text: string): string {
  return text.replace(/\r\n?/g, '\n');
}
