import * as React from 'react';
import { Caret } from '../controls';
import { useRewind } from '../hooks';
import { branchIcon, pinIcon, runIcon } from '../icons';
import { describeRow } from './row-content';
import type { IRow, RowId } from './rows';
import { splitAtMatch } from './search';
import { getTurnActions } from './turn-actions';

/** Rows have a fixed height, so that only the visible ones need to be rendered. */
const ROW_HEIGHT_PX = 46;
/** Below the last row and the selected row, because notifications cover the sidebar's bottom. */
const BOTTOM_MARGIN_ROWS = 1;
const OVERSCAN_ROWS = 8;
const MAX_INDENT = 5;

interface ITreeProps {
  rows: IRow[];
  selectedRow: IRow | undefined;
  expandedIds: Set<RowId>;
  /** Rows of any other thread show their thread's name, and can be cherry-picked into this one. */
  thread: string | null;
  /** The text to highlight. */
  query: string;
  selectRow: (row: IRow) => void;
  toggleRow: (row: IRow) => void;
  openPreview: (row: IRow) => void;
}

/** A virtualized list of rows that keeps the selected row in view. */
export function Tree(props: ITreeProps): JSX.Element {
  const { trans } = useRewind();
  const { rows, selectedRow } = props;
  const treeRef = React.useRef<HTMLDivElement>(null);
  const [scrollTop, setScrollTop] = React.useState(0);
  const selectedIndex = selectedRow ? rows.indexOf(selectedRow) : -1;

  const clickedIndexRef = React.useRef<number>();
  const selectRow = (row: IRow) => {
    clickedIndexRef.current = rows.indexOf(row);
    props.selectRow(row);
  };
  React.useLayoutEffect(() => {
    const tree = treeRef.current!;
    // Scrolling would put another row under the second click of a double click.
    if (clickedIndexRef.current === selectedIndex) {
      return;
    }
    clickedIndexRef.current = undefined;
    const minTop = (selectedIndex + 1 + BOTTOM_MARGIN_ROWS) * ROW_HEIGHT_PX - tree.clientHeight;
    tree.scrollTop = Math.min(Math.max(tree.scrollTop, minTop), selectedIndex * ROW_HEIGHT_PX);
    setScrollTop(tree.scrollTop);
  }, [selectedIndex]);

  const startIndex = Math.floor(scrollTop / ROW_HEIGHT_PX) - OVERSCAN_ROWS;
  const endIndex = Math.ceil((scrollTop + window.innerHeight) / ROW_HEIGHT_PX) + OVERSCAN_ROWS;
  return (
    <div
      ref={treeRef}
      className="rw-Tree"
      role="tree"
      aria-label={trans.__('Checkpoints')}
      aria-activedescendant={selectedRow && getElementId(selectedRow)}
      tabIndex={0}
      onScroll={event => setScrollTop(event.currentTarget.scrollTop)}
    >
      <div role="none" style={{ height: (rows.length + BOTTOM_MARGIN_ROWS) * ROW_HEIGHT_PX }}>
        {rows.map(
          (row, index) =>
            ((startIndex <= index && index < endIndex) || index === selectedIndex) && (
              <Row key={row.id} {...props} {...{ row, index, selectRow }} />
            )
        )}
      </div>
    </div>
  );
}

function Row({ row, index, ...tree }: ITreeProps & { row: IRow; index: number }): JSX.Element {
  const rewind = useRewind();
  const { trans } = rewind;
  const { checkpoint, level, childCount } = row;
  const expanded = tree.expandedIds.has(row.id);
  const { title, status, details, description, isActive } = describeRow(row, tree.thread, trans);
  const turnAction = getTurnActions(rewind, checkpoint, tree.thread).find(
    ({ disabled }) => !disabled
  );
  return (
    <div
      id={getElementId(row)}
      className="rw-Row"
      role="treeitem"
      aria-label={[checkpoint?.seq ?? [], description].flat().join(', ')}
      aria-level={level}
      aria-selected={row === tree.selectedRow}
      aria-expanded={childCount ? expanded : undefined}
      data-abandoned={!isActive}
      title={description.join('\n')}
      style={{ top: index * ROW_HEIGHT_PX, height: ROW_HEIGHT_PX }}
      onClick={() => tree.selectRow(row)}
      onDoubleClick={() => tree.openPreview(row)}
    >
      <span className="rw-Row-indent" style={{ width: Math.min(level - 1, MAX_INDENT) * 12 }} />
      <span
        className="rw-Row-toggle"
        onClick={({ detail }) => childCount && detail <= 1 && tree.toggleRow(row)}
        onDoubleClick={event => event.stopPropagation()}
      >
        {childCount > 0 && <Caret expanded={expanded} />}
      </span>
      <span className="rw-Row-text">
        <span className="rw-Row-line">
          {checkpoint ? (
            <span className="rw-Row-seq">{checkpoint.seq}</span>
          ) : (
            <runIcon.react tag="span" />
          )}
          <span className="rw-Row-title">
            <Highlight text={title} query={tree.query} />
          </span>
          {checkpoint?.pinned && <pinIcon.react tag="span" />}
          {status && <span className="rw-Badge">{status}</span>}
          {checkpoint && checkpoint.kind !== 'tip' && row.startsAbandonedBranch && (
            <span className="rw-Badge">
              <branchIcon.react tag="span" />
              {trans.__('abandoned')}
            </span>
          )}
        </span>
        <span className="rw-Row-details">
          <Highlight text={details.join(' · ')} query={tree.query} />
        </span>
      </span>
      {turnAction && (
        // The buttons above the list do the same from the keyboard.
        <button
          className="rw-Button rw-mod-icon rw-Row-action"
          tabIndex={-1}
          title={turnAction.label}
          aria-label={turnAction.label}
          onClick={event => {
            event.stopPropagation();
            if (event.detail <= 1) {
              void turnAction.onClick();
            }
          }}
          onDoubleClick={event => event.stopPropagation()}
        >
          <turnAction.icon.react tag="span" />
        </button>
      )}
    </div>
  );
}

function Highlight({ text, query }: { text: string; query: string }): JSX.Element {
  const [before, match, after] = splitAtMatch(text, query) ?? [text];
  return (
    <>
      {before}
      {match && <mark>{match}</mark>}
      {after}
    </>
  );
}

function getElementId({ id }: IRow): string {
  return `rw-row-${id}`;
}
