import type { Result } from '../api';
import { hasCode } from '../diagnostics';

const WARNING_CODES = [
  'engine.summary_removed',
  'engine.inherited_work_stays',
  'engine.other_threads_restored'
] as const;

/** Return whether `result` has any content for `ResultDetails`. */
export function hasDetails(result: Result): boolean {
  const { notes, skipped, commands, packages, variables, stale_cells } = result;
  const hasListedVariable = variables.some(({ fate }) => fate === 'kept' || fate === 'unchanged');
  const hasItem = [notes, skipped, commands, packages, stale_cells].some(items => items.length > 0);
  return hasListedVariable || hasItem || !result.complete;
}

/** Return whether `diagnostic` is the shell command that resumes a terminal agent's session. */
export function isResumeCommand(diagnostic: Result['headline']): boolean {
  return hasCode(diagnostic, 'engine.resume_command');
}

/** Return the notes of `result` that the user must read before confirming, or all the others. */
export function filterNotes(result: Result, kind: 'warnings' | 'others') {
  const hasKind = (_: unknown, index: number) =>
    (kind === 'warnings') === WARNING_CODES.some(code => hasCode(result.diagnostics[index], code));
  return { diagnostics: result.diagnostics.filter(hasKind), notes: result.notes.filter(hasKind) };
}

/** Return the names of the variables with `outcome`, as one `[path, names]` pair per kernel. */
export function groupVariableNames(
  { variables }: Pick<Result, 'variables'>,
  outcome: 'kept' | 'unchanged'
) {
  const matches = variables.filter(({ fate }) => fate === outcome);
  return [...Map.groupBy(matches, ({ path }) => path)].map(
    ([path, group]) => [path, group.map(({ name }) => name)] as const
  );
}
