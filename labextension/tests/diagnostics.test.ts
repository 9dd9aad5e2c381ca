import { nullTranslator, type TranslationBundle } from '@jupyterlab/translation';
import { expect, test } from 'vitest';
import { formatDiagnostic } from '../src/diagnostics';
import { TEMPLATES } from '../src/generated/diagnostics';
import type { Diagnostic } from '../src/generated/rest';
import { isResumeCommand } from '../src/preview/result-model';

const english = nullTranslator.load('jupyter_rewind');
const createText = (text: string) => ({ code: 'engine.text', arguments: { text } });

function createTranslator(translations: Record<string, string>): TranslationBundle {
  return { __: (template: string) => translations[template] } as TranslationBundle;
}

test('a template and its nested diagnostics are translated', () => {
  const trans = createTranslator({
    [TEMPLATES['engine.restored']]: 'Punkt {seq}: {changes} {{wiederhergestellt}}',
    [TEMPLATES['engine.no_changes']]: 'nichts'
  });
  const changes = { code: 'engine.no_changes' };
  const diagnostic = { code: 'engine.restored', arguments: { seq: 0, changes } };
  expect(formatDiagnostic(diagnostic, '', trans)).toBe('Punkt 0: nichts {wiederhergestellt}');
});

test.for(['', '{text} {{', '%1 %%', "$& $'"])('the argument %j is inserted verbatim', text => {
  expect(formatDiagnostic(createText(text), 'fallback', english)).toBe(text);
});

test.for<Diagnostic | null | undefined>([
  undefined,
  null,
  { code: 'engine.unknown' },
  { code: 'engine.text', arguments: {} },
  { code: 'engine.text', arguments: { text: { code: 'engine.unknown' } } }
])('%j falls back to the text from the server', diagnostic => {
  expect(formatDiagnostic(diagnostic, 'fallback', english)).toBe('fallback');
});

test('every placeholder of every template is substituted', () => {
  const anyArgument = new Proxy({}, { get: () => 'value' });
  const invalidCodes = Object.keys(TEMPLATES).filter(code => {
    const text = formatDiagnostic({ code, arguments: anyArgument }, 'undefined', english);
    return /\{\w[^}]*\}|^undefined$/.test(text);
  });
  expect(invalidCodes).toEqual([]);
});

test('a resume command is recognized by its code, not by its text', () => {
  expect(isResumeCommand({ code: 'engine.resume_command', arguments: {} })).toBe(true);
  expect(isResumeCommand(createText('cd project && claude'))).toBe(false);
});
