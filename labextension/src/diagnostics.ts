import type { TranslationBundle } from '@jupyterlab/translation';
import { TEMPLATES } from './generated/diagnostics';
import type { Diagnostic } from './generated/rest';

type DiagnosticCode = keyof typeof TEMPLATES;
/** A diagnostic, or the plain value of an argument. */
type Value = Diagnostic | string | number | null | undefined;

/** Return whether `value` is a diagnostic with `code`. */
export function hasCode(value: Value, code: DiagnosticCode): boolean {
  return typeof value === 'object' && value?.code === code;
}

/** Return whether `value` says that several cell runs share one checkpoint. */
export function isGroupedRunsNote(value: Value): boolean {
  return hasCode(value, 'runs.runs_grouped');
}

/** Return whether `value` says that a manual checkpoint restores a file only on request. */
export function isOtherFileReason(value: Value): boolean {
  return hasCode(value, 'scope.other_author');
}

/** Translate `diagnostic`, or return `fallback` if it has an unknown code or argument. */
export function formatDiagnostic(diagnostic: Value, fallback: string, trans: TranslationBundle) {
  let isComplete = true;
  const formatValue = (value: Value): string => {
    if (typeof value === 'string' || typeof value === 'number') {
      return String(value);
    }
    const template = value && (TEMPLATES[value.code as DiagnosticCode] as string | undefined);
    isComplete &&= Boolean(template);
    // As in Python's `str.format`, a doubled brace is a literal brace.
    return (template ? trans.__(template) : '').replace(
      /\{(\w+)\}|\{\{|\}\}/g,
      (match, name?: string) => (name ? formatValue(value?.arguments?.[name] as Value) : match[0])
    );
  };
  const text = formatValue(diagnostic);
  return isComplete ? text : fallback;
}
