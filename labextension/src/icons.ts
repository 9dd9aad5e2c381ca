import { LabIcon } from '@jupyterlab/ui-components';

function createIcon(name: string, path: string): LabIcon {
  const style = 'fill="none" stroke-width="2" stroke-linecap="round" stroke-linejoin="round"';
  return new LabIcon({
    name: `jupyter-rewind:${name}`,
    svgstr: `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24" aria-hidden="true"><path class="jp-icon3" stroke="#616161" style="fill: none" ${style} d="${path}"/></svg>`
  });
}

export const rewindIcon = createIcon(
  'rewind',
  'M4.5 9A8.5 8.5 0 1 1 4 13.5M3.5 4v5h5M12.5 8v4.5l3 2'
);
export const pinIcon = createIcon('pin', 'M8 3h8M10 3v6l-4 5h12l-4-5V3M12 14v7');
export const branchIcon = createIcon('branch', 'M7 3v18M7 15c0-5 11-2 11-9M15 8l3-3 3 3');
export const editIcon = createIcon('edit', 'M4 20l1-5L16 4l4 4L9 19z');
export const compareIcon = createIcon('compare', 'M3 5h7v14H3zM14 5h7v14h-7z');
export const revertIcon = createIcon('revert', 'M4 4h16v16H4zM8.5 12h7');
export const cherryPickIcon = createIcon('cherry-pick', 'M4 4h16v16H4zM8.5 12h7M12 8.5v7');
export const detailsIcon = createIcon('details', 'M5 3h14v18H5zM9 8h6M9 12h6M9 16h3');
export const traceIcon = createIcon('trace', 'M3 4v16h18M7 15l4-6 4 4 5-7');
export const undoRunIcon = createIcon(
  'undo-run',
  'M8 3L4 7l4 4M4 7h9a7 7 0 1 1-6.3 10M11.5 11.5v5l4-2.5z'
);
export const runIcon = createIcon('run', 'M3 5h18v14H3zM10 9l5 3-5 3z');
