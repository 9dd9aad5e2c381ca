import type { IOutput } from '@jupyterlab/nbformat';
import { OutputArea, OutputAreaModel } from '@jupyterlab/outputarea';
import { Widget } from '@lumino/widgets';
import * as React from 'react';
import type { Change } from '../api';
import { Disclosure } from '../controls';
import { useRewind } from '../hooks';
import {
  formatMetadata,
  getSource,
  hasSameOutputs,
  joinMultilineData,
  type Cell
} from './cell-model';
import { describeHiddenChange } from './change-model';
import { DataDiffView } from './data-diff';
import { TextDiff, type Sides } from './editors';
import type { PlannedChange } from './plan-model';

const NO_OUTPUTS: IOutput[] = [];

/** The column headings of a diff. */
export function SideLabels({ sides }: { sides: Sides }): JSX.Element {
  return (
    <div className="rw-Sides rw-SideLabels">
      <span title={sides[0]}>− {sides[0]}</span>
      <span title={sides[1]}>+ {sides[1]}</span>
    </div>
  );
}

/** The old and the new content of a changed cell, variable or file, side by side. */
export function ChangeDiff({ change, sides }: { change: PlannedChange; sides: Sides }) {
  const { trans } = useRewind();
  const { data, kind } = change;
  const note = describeHiddenChange(change, trans);
  // The summaries of a variable are short, but a file's text would repeat its data diff.
  const showsContent = !data || data.omitted || data.samples.length === 0 || kind === 'variable';
  const isEmpty = change.old === null && change.new === null;
  return (
    <>
      {note && <p className="rw-Change-note">{note}</p>}
      {showsContent && !(data && isEmpty) && <ContentDiff change={change} sides={sides} />}
      {data && <DataDiffView data={data} sides={sides} />}
      {!showsContent && !isEmpty && (
        <Disclosure label={trans.__('Text diff')}>
          <ContentDiff change={change} sides={sides} />
        </Disclosure>
      )}
    </>
  );
}

/** Return the path that selects the syntax highlighting of `change`. */
export function getSyntaxPath({ kind, path, old_cell, new_cell }: Change): string {
  return (
    { cell: getCellPath(new_cell ?? old_cell), notebook: 'metadata.json' }[kind as string] ?? path
  );
}

function getCellPath(cell: Cell): string {
  return cell?.cell_type === 'code' ? 'cell.py' : 'cell.md';
}

function ContentDiff({ change, sides }: { change: PlannedChange; sides: Sides }) {
  const { trans } = useRewind();
  // A declined change shows that its result is what is there now.
  const showsBoth = change.isDeclined;
  if (change.old_cell || change.new_cell) {
    return <CellDiff left={change.old_cell} right={change.new_cell} {...{ sides, showsBoth }} />;
  }
  if (change.old === null && change.new === null) {
    return showsBoth || change.action === 'changed' ? null : (
      <p className="rw-muted rw-Change-note">{trans.__('No text to show.')}</p>
    );
  }
  if (change.kind === 'variable') {
    const values =
      change.old === change.new && !showsBoth ? [change.old] : [change.old, change.new];
    return (
      <div className="rw-Sides rw-Values">
        {values.map((value, side) => (
          <div key={side} data-label={values.length > 1 ? sides[side] : undefined}>
            {value ?? <span className="rw-muted">{trans.__('Not defined')}</span>}
          </div>
        ))}
      </div>
    );
  }
  const path = getSyntaxPath(change);
  return (
    <TextDiff left={change.old ?? ''} right={change.new ?? ''} {...{ sides, path, showsBoth }} />
  );
}

/** The source of two versions of a cell, and their outputs and metadata if those differ. */
export function CellDiff(props: { left: Cell; right: Cell; sides: Sides; showsBoth?: boolean }) {
  const { left, right, sides, showsBoth } = props;
  const outputs = [left, right].map(cell => (cell?.outputs ?? NO_OUTPUTS) as IOutput[]);
  const path = getCellPath(right ?? left);
  const metadata = [left, right].map(formatMetadata);
  return (
    <>
      <TextDiff left={getSource(left)} right={getSource(right)} {...{ sides, path, showsBoth }} />
      {(showsBoth ? outputs[0].length > 0 : !hasSameOutputs(left, right)) && (
        <div className="rw-Sides">
          <Outputs outputs={outputs[0]} label={sides[0]} />
          <Outputs outputs={outputs[1]} label={sides[1]} />
        </div>
      )}
      {left && right && metadata[0] !== metadata[1] && (
        <TextDiff left={metadata[0]} right={metadata[1]} sides={sides} path="metadata.json" />
      )}
    </>
  );
}

function Outputs({ outputs, label }: { outputs: IOutput[]; label: string }): JSX.Element {
  const { rendermime, trans } = useRewind();
  const hostRef = React.useRef<HTMLDivElement>(null);
  const altText = trans.__('Output: %1', label);
  React.useEffect(() => {
    // Always untrusted, so that a preview never runs a script.
    const model = new OutputAreaModel({ values: outputs.map(joinMultilineData), trusted: false });
    const area = new OutputArea({ model, rendermime, maxNumberOutputs: 20 });
    Widget.attach(area, hostRef.current!);
    area.node.querySelectorAll('img:not([alt])').forEach(img => img.setAttribute('alt', altText));
    return () => {
      // React has already detached the node, so Lumino's own detach would throw.
      area.clearFlag(Widget.Flag.IsAttached);
      area.node.remove();
      area.dispose();
      model.dispose();
    };
  }, [outputs, rendermime, altText]);
  return (
    <div
      ref={hostRef}
      className="rw-Outputs"
      data-label={label}
      role="group"
      aria-label={altText}
      tabIndex={0}
    >
      {outputs.length === 0 && <p className="rw-muted">{trans.__('No output')}</p>}
    </div>
  );
}
