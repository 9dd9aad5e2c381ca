import {
  RangeSet,
  StateEffect,
  StateField,
  type EditorState,
  type Extension
} from '@codemirror/state';
import { gutter, GutterMarker, type EditorView } from '@codemirror/view';
import type { IBlameLabel } from './blame-model';

class BlameMarker extends GutterMarker {
  constructor(
    readonly label: IBlameLabel,
    /** Whether the line above has the same label, which is then not repeated. */
    private readonly _isContinuation: boolean
  ) {
    super();
    this.elementClass = `rw-Blame-line${_isContinuation ? '' : ' rw-mod-first'}`;
  }

  toDOM(): HTMLElement {
    const { seq, text, tooltip } = this.label;
    const node = document.createElement('div');
    node.title = tooltip;
    node.textContent = this._isContinuation ? '' : text;
    node.classList.toggle('rw-mod-turn', seq !== null);
    return node;
  }
}

/** Replaces the labels by one for each line, from the first. */
export const setBlameLabels = StateEffect.define<IBlameLabel[]>();

/** The markers follow their lines through edits. An edited line has none. */
const markerField = StateField.define<RangeSet<BlameMarker>>({
  create: () => RangeSet.empty as RangeSet<BlameMarker>,
  update(markers, { changes, docChanged, effects, startState, newDoc }) {
    const labels = effects.find(effect => effect.is(setBlameLabels))?.value;
    if (labels) {
      return RangeSet.of(
        labels.map((label, index) =>
          new BlameMarker(label, label.text === labels[index - 1]?.text).range(
            newDoc.line(index + 1).from
          )
        )
      );
    }
    const isUntouched = (from: number) =>
      !changes.touchesRange(from, startState.doc.lineAt(from).to);
    return docChanged ? markers.update({ filter: isUntouched }).map(changes) : markers;
  }
});

/** Return the extension that shows blame labels. A click on a turn's label calls `openTurn`. */
export function createBlameGutter(openTurn: (seq: number) => void): Extension {
  const onClick = ({ state }: EditorView, { from }: { from: number }) => {
    const seq = findBlameLabel(state, from)?.seq;
    if (seq) {
      openTurn(seq);
    }
    return Boolean(seq);
  };
  return [
    markerField,
    gutter({
      class: 'rw-Blame',
      markers: ({ state }) => state.field(markerField),
      domEventHandlers: { click: onClick }
    })
  ];
}

/** Return the label of the line that contains `position`, if the gutter shows one. */
export function findBlameLabel(state: EditorState, position: number): IBlameLabel | undefined {
  const { from } = state.doc.lineAt(position);
  const cursor = state.field(markerField, false)?.iter(from);
  return cursor?.from === from ? cursor.value?.label : undefined;
}
