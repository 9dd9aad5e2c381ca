import * as React from 'react';
import type { Change, Hunk, Resolution } from '../api';
import { Button, RadioGroup } from '../controls';
import { formatDiagnostic } from '../diagnostics';
import { formatUnitName } from '../formatting';
import { useRewind } from '../hooks';
import { getSyntaxPath } from './diffs';
import { TextDiff } from './editors';
import * as model from './selection';

const MAX_EDITOR_ROWS = 16;
/** Each hunk creates two editors. */
const PAGE_SIZE = 25;

interface IConflictProps {
  change: Change;
  /** Whether each hunk shows its two versions. */
  expanded: boolean;
  selection: model.ISelection;
  onSelect: (selection: model.ISelection) => void;
}

/** The choice for each conflicting hunk of `change`, or for its whole unit if it has no hunks. */
export function Conflicts(props: IConflictProps): JSX.Element | null {
  const { trans } = useRewind();
  const { change, selection, onSelect } = props;
  const [limit, setLimit] = React.useState(PAGE_SIZE);
  if (change.hunks.length > 0) {
    // The hunk of a broken merge overrides the others, so it is always listed.
    const hunks = change.hunks.filter(({ is_whole }, index) => index < limit || is_whole);
    const remainingCount = change.hunks.length - hunks.length;
    return (
      <>
        {hunks.map(hunk => (
          <HunkResolver key={hunk.key} {...props} hunk={hunk} />
        ))}
        {remainingCount > 0 && (
          <div>
            <Button
              className="rw-mod-link"
              label={trans.__('Show more conflicts (%1 left)', remainingCount)}
              onClick={() => setLimit(limit + PAGE_SIZE)}
            />
          </div>
        )}
      </>
    );
  }
  return change.conflict === null ? null : (
    <ConflictResolver
      label={trans.__('Conflict in %1', formatUnitName(change))}
      reason={formatDiagnostic(change.conflict_diagnostic, change.conflict, trans)}
      value={selection.choices[change.key]}
      onChange={value =>
        onSelect({ ...selection, choices: { ...selection.choices, [change.key]: value } })
      }
    />
  );
}

/** A conflict's reason, and radio buttons for its resolution. */
export function ConflictResolver<T extends string = never>(props: {
  label: string;
  heading?: string;
  reason: string;
  extraOptions?: { value: T; label: string }[];
  value: Resolution | NoInfer<T> | undefined;
  onChange: (value: Resolution | NoInfer<T>) => void;
}): JSX.Element {
  const { trans } = useRewind();
  return (
    <div className="rw-Conflict" data-unresolved={!props.value}>
      <p>
        <strong>{props.heading ?? trans.__('Conflict:')}</strong> {props.reason}
      </p>
      <RadioGroup<Resolution | T>
        {...props}
        className="rw-Conflict-resolution"
        options={[
          { value: 'keep-mine', label: trans.__('Keep mine') },
          { value: 'overwrite', label: trans.__('Overwrite') },
          ...(props.extraOptions ?? [])
        ]}
      />
    </div>
  );
}

function HunkResolver({
  change,
  hunk,
  expanded,
  selection,
  onSelect
}: IConflictProps & { hunk: Hunk }) {
  const { drafts, trans } = useRewind();
  const draftKey = model.getHunkDraftKey(change, hunk);
  const { before, after, line, their_line } = hunk;
  const resolution = model.getHunkResolution(selection, hunk);
  const location = hunk.is_whole ? trans.__('the whole text') : trans.__('line %1', line);
  const sides = [trans.__('Keep mine'), trans.__('Overwrite')] as const;
  const [left, right] = [hunk.mine, hunk.theirs].map(text =>
    (before + text + after).replace(/\r?\n$/, '')
  );
  const contextCount = before.split('\n').length;
  const editorText = resolution === 'edited' ? model.getEditorText(selection, hunk) : undefined;
  return (
    <div className="rw-Hunk" data-resolution={resolution}>
      <ConflictResolver
        label={trans.__('Conflict in %1, %2', formatUnitName(change), location)}
        heading={trans.__('Conflict in %1:', location)}
        reason={formatDiagnostic(hunk.diagnostic, change.conflict ?? '', trans)}
        extraOptions={[{ value: 'edited' as const, label: trans.__('Edit') }]}
        value={resolution}
        onChange={value =>
          onSelect(model.resolveHunk(selection, change, hunk, value, drafts.getText(draftKey)))
        }
      />
      {expanded && (
        <>
          <div className="rw-Sides rw-Hunk-labels" aria-hidden>
            <span data-side="keep-mine">{sides[0]}</span>
            <span data-side="overwrite">{sides[1]}</span>
          </div>
          <TextDiff
            {...{ left, right, sides }}
            path={getSyntaxPath(change)}
            lineOffsets={[Math.max(line - contextCount, 0), Math.max(their_line - contextCount, 0)]}
          />
        </>
      )}
      {editorText !== undefined && (
        <label className="rw-Field rw-Hunk-editor">
          {trans.__('Your text for %1', location)}
          <textarea
            spellCheck={false}
            wrap="off"
            rows={Math.min(editorText.split('\n').length + 1, MAX_EDITOR_ROWS)}
            value={editorText}
            onChange={({ target }) => {
              drafts.setText(draftKey, target.value);
              onSelect(model.setEditorText(selection, change, hunk, target.value));
            }}
          />
        </label>
      )}
    </div>
  );
}
