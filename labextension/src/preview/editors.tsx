import { EditorState, type Extension } from '@codemirror/state';
import { EditorView, lineNumbers } from '@codemirror/view';
import { jupyterTheme } from '@jupyterlab/codemirror';
import * as React from 'react';
import { useMediaQuery, useRewind } from '../hooks';
import type { IRewind } from '../tokens';

/** The labels of the left and the right side of a diff. */
export type Sides = readonly [string, string];

/** Two columns of code are unreadable in such a window. The style sheets use the same width. */
const NARROW_WINDOW_QUERY = '(max-width: 860px)';

/** A read-only diff, unified if the window is narrow. `path` selects the syntax highlighting. */
export function TextDiff(props: {
  left: string;
  right: string;
  sides: Sides;
  path: string;
  /** Whether equal texts are shown on both sides, and not once. */
  showsBoth?: boolean;
  /** The number of lines that precede each side, if it is an excerpt. */
  lineOffsets?: readonly [number, number];
}): JSX.Element {
  const { left, right, path } = props;
  const [leftLabel, rightLabel] = props.sides;
  const [leftOffset, rightOffset] = props.lineOffsets ?? [0, 0];
  const rewind = useRewind();
  const isUnified = useMediaQuery(NARROW_WINDOW_QUERY) || (left === right && !props.showsBoth);
  const hostRef = React.useRef<HTMLDivElement>(null);
  React.useEffect(() => {
    const parent = hostRef.current!;
    const viewPromise = Promise.all([
      import('@codemirror/merge'),
      loadExtensions(rewind, path, leftLabel, leftOffset),
      loadExtensions(rewind, path, rightLabel, rightOffset)
    ]).then(([{ MergeView, unifiedMergeView }, leftExtensions, rightExtensions]) => {
      const inert = EditorView.editable.of(false);
      const a = { doc: left, extensions: [leftExtensions, inert] };
      const b = { doc: right, extensions: [rightExtensions, inert] };
      const collapseUnchanged = { margin: 2, minSize: 6 };
      const highlightChanges = Boolean(left && right);
      const options = { collapseUnchanged, highlightChanges };
      if (!isUnified) {
        return new MergeView({ a, b, parent, ...options });
      }
      const diff =
        left === right
          ? []
          : unifiedMergeView({ ...options, original: left, mergeControls: false });
      return new EditorView({ doc: right, extensions: [b.extensions, diff], parent });
    });
    return () => void viewPromise.then(view => view.destroy());
  }, [left, right, path, leftLabel, rightLabel, leftOffset, rightOffset, isUnified, rewind]);
  return <div ref={hostRef} className="rw-TextDiff" tabIndex={0} />;
}

/** A read-only CodeMirror editor. `path` is its label, and selects the syntax highlighting. */
export function TextView({ text, path }: { text: string; path: string }): JSX.Element {
  const rewind = useRewind();
  const hostRef = React.useRef<HTMLDivElement>(null);
  React.useEffect(() => {
    const parent = hostRef.current!;
    const viewPromise = loadExtensions(rewind, path, path, 0).then(
      extensions => new EditorView({ doc: text, extensions, parent })
    );
    return () => void viewPromise.then(view => view.destroy());
  }, [text, path, rewind]);
  return <div ref={hostRef} className="rw-TextView" />;
}

async function loadExtensions(
  { languages, trans }: IRewind,
  path: string,
  label: string,
  lineOffset: number
): Promise<Extension> {
  const spec = languages.findByFileName(path);
  const language = spec && (await languages.getLanguage(spec));
  return [
    jupyterTheme,
    language?.support ?? [],
    lineNumbers({ formatNumber: number => String(number + lineOffset) }),
    EditorState.readOnly.of(true),
    EditorState.phrases.of({ '$ unchanged lines': trans.__('%1 unchanged lines', '$') }),
    EditorView.lineWrapping,
    EditorView.contentAttributes.of({ 'aria-label': label })
  ];
}
