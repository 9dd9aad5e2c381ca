import * as React from 'react';
import type { Result } from '../api';
import { formatDiagnostic, isGroupedRunsNote, isOtherFileReason } from '../diagnostics';
import { formatUnitName } from '../formatting';
import { useRewind } from '../hooks';
import { groupVariableNames, isResumeCommand } from './result-model';

/** The skipped items, stale cells, commands, packages, notes and kept variables of a result. */
export function ResultDetails({ result }: { result: Result }): JSX.Element {
  const { trans } = useRewind();
  const staleCells = result.stale_cells.map(cell => ({
    ...cell,
    name: trans.__('cell %1', cell.index + 1)
  }));
  const [kept, unchanged] = (['kept', 'unchanged'] as const).map(outcome =>
    groupVariableNames(result, outcome).map(([path, names]) => (
      <>
        {path}: <code>{names.join(', ')}</code>
      </>
    ))
  );
  return (
    <>
      <ReasonSection title={trans.__('Not restored')} items={result.skipped} />
      <ReasonSection title={trans.__('Stale cells')} items={staleCells} />
      <CommandSection
        title={trans.__('What these commands did outside the workspace stays')}
        commands={result.commands}
      />
      <PackageSection {...result} />
      <NoteSection {...result} />
      <Section title={trans.__('Variables that differ, and stay as they are')} items={kept} />
      <Section title={trans.__('Unchanged variables')} items={unchanged} />
    </>
  );
}

/** A warning that a result, or the plan that it previews, is incomplete. */
export function IncompleteWarning({ result }: { result: Result }): JSX.Element | null {
  const { trans } = useRewind();
  return result.complete ? null : (
    <p className="rw-Warning">
      {result.done
        ? trans.__('This was done only in part. What was left out is listed below.')
        : trans.__('This can be done only in part. See “Not restored”.')}
    </p>
  );
}

/** A list of units, each with its reason. */
export function ReasonSection(props: { title: string; items: Result['skipped'] }): JSX.Element {
  const { trans } = useRewind();
  const items = props.items.map(item => (
    <>
      <code>{formatUnitName(item)}</code>:{' '}
      {isOtherFileReason(item.diagnostic)
        ? trans.__('it changed since, and was not ticked')
        : formatDiagnostic(item.diagnostic, item.reason, trans)}
    </>
  ));
  return <Section title={props.title} items={items} />;
}

/** A list of shell commands. */
export function CommandSection(props: { title: string; commands: string[] }): JSX.Element {
  return (
    <Section
      title={props.title}
      items={props.commands.map(text => (
        <code>{text}</code>
      ))}
    />
  );
}

/** The packages that differ, and the commands that put them back. */
export function PackageSection(props: Pick<Result, 'packages' | 'package_commands'>): JSX.Element {
  const { trans } = useRewind();
  return (
    <>
      <Section
        title={trans.__('Packages')}
        items={props.packages.map(item => formatDiagnostic(item.diagnostic, item.summary, trans))}
      />
      <Section
        title={trans.__('To put them back, run this in a terminal and restart the kernel')}
        items={props.package_commands.map(text => (
          <CopyableText text={text} />
        ))}
      />
    </>
  );
}

/** The translated notes of a response. */
export function NoteSection({ diagnostics, notes }: Pick<Result, 'diagnostics' | 'notes'>) {
  const { trans } = useRewind();
  const items = diagnostics.map((diagnostic, index) => {
    if (isGroupedRunsNote(diagnostic)) {
      // Its own text names a command-line flag.
      const { count, titles } = diagnostic.arguments;
      return trans.__(
        '%1 runs go back together, since they ran with no capture between them: %2',
        count,
        titles
      );
    }
    const text = formatDiagnostic(diagnostic, notes[index], trans);
    return isResumeCommand(diagnostic) ? <CopyableText text={text} /> : text;
  });
  return <Section title={trans.__('Notes')} items={items} />;
}

/** Preformatted text with a Copy button. */
export function CopyableText({ text }: { text: string }): JSX.Element {
  const { trans } = useRewind();
  const codeRef = React.useRef<HTMLElement>(null);
  const copyText = () => {
    // The text is selected too, because the clipboard API requires a secure context.
    getSelection()?.selectAllChildren(codeRef.current!);
    void navigator.clipboard?.writeText(text);
  };
  return (
    <div className="rw-CopyableText">
      <code ref={codeRef}>{text}</code>
      <button type="button" className="rw-Button" onClick={copyText}>
        {trans.__('Copy')}
      </button>
    </div>
  );
}

function Section({ title, items }: { title: string; items: React.ReactNode[] }) {
  return items.length === 0 ? null : (
    <div className="rw-Details">
      <h3>{title}</h3>
      <ul>
        {items.map((item, index) => (
          <li key={index}>{item}</li>
        ))}
      </ul>
    </div>
  );
}
