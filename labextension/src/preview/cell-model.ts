import type { IMimeBundle, IOutput } from '@jupyterlab/nbformat';
import type { Change } from '../api';

/** A cell as nbformat, or null where there is none. */
export type Cell = Change['old_cell'];

/** Return the source of `cell`, which nbformat may store as a list of lines. */
export function getSource(cell: Cell): string {
  return joinLines(cell?.source ?? '') as string;
}

/** Return the metadata of `cell` as JSON, without the keys that each run changes. */
export function formatMetadata(cell: Cell): string {
  const metadata = { ...(cell?.metadata as object), trusted: undefined, execution: undefined };
  return JSON.stringify(metadata, null, 1);
}

/** Return whether the outputs of two cells look the same. */
export function hasSameOutputs(left: Cell, right: Cell): boolean {
  const [leftJson, rightJson] = [left, right].map(cell =>
    JSON.stringify(((cell?.outputs ?? []) as IOutput[]).map(getVisibleFields))
  );
  return leftJson === rightJson;
}

/** Return the index of the newest of `versions` whose source is not that of `cell`, or else 0. */
export function findPreviousVersion(versions: { cell: Cell }[], cell: Cell): number {
  return Math.max(
    0,
    versions.findIndex(version => getSource(version.cell) !== getSource(cell))
  );
}

/** Return `output` with each list of lines joined, since a renderer would add commas. */
export function joinMultilineData(output: IOutput): IOutput {
  const entries = Object.entries((output.data as IMimeBundle | undefined) ?? {}).map(
    ([type, value]) => [type, /[/+]json$/.test(type) ? value : joinLines(value)]
  );
  return { ...output, data: Object.fromEntries(entries) as IMimeBundle };
}

function getVisibleFields(output: IOutput): unknown[] {
  const entries = Object.entries(joinMultilineData(output).data as IMimeBundle).sort(([a], [b]) =>
    a.localeCompare(b)
  );
  // The plain text behind an image often holds a memory address.
  const hasImage = entries.some(([type]) => type.startsWith('image/'));
  const data = entries.filter(([type]) => !hasImage || type !== 'text/plain');
  return [data, output.name, joinLines(output.text), output.ename, output.evalue, output.traceback];
}

function joinLines(value: unknown): unknown {
  return Array.isArray(value) ? value.join('') : value;
}
