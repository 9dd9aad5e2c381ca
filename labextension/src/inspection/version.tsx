import { PathExt } from '@jupyterlab/coreutils';
import * as React from 'react';
import { ProgressBar } from '../controls';
import { useAsync, useRewind } from '../hooks';
import { TextView } from '../preview/editors';
import { decodeText, fetchVersion, isImagePath, MAX_VERSION_BYTES } from './version-model';

/** The file `path` as it was at checkpoint `seq`, read-only, with a download link. */
export function VersionView({ path, seq }: { path: string; seq: number }): JSX.Element {
  const { api, trans } = useRewind();
  const { value, error, loading } = useAsync(
    React.useCallback(async () => {
      const bytes = await fetchVersion(api, path, seq);
      // With this type the browser never opens the URL as a page on the server's origin.
      const blob = bytes && new Blob([bytes], { type: 'application/octet-stream' });
      return (
        blob && {
          url: URL.createObjectURL(blob),
          text: isImagePath(path) ? null : decodeText(bytes)
        }
      );
    }, [api, path, seq])
  );
  React.useEffect(() => () => void (value && URL.revokeObjectURL(value.url)), [value]);
  const tooLarge = trans.__(
    'This version is larger than %1 MB. Read it with jupyter rewind cat.',
    MAX_VERSION_BYTES >> 20
  );
  return (
    <div className="rw-Version">
      <div className="rw-Version-header">
        <span>{trans.__('%1 at checkpoint %2, read-only', path, seq)}</span>
        {value && (
          <a href={value.url} download={PathExt.basename(path)}>
            {trans.__('Download')}
          </a>
        )}
      </div>
      <ProgressBar active={loading} />
      <p role="alert" className="rw-error">
        {value === null ? tooLarge : error}
      </p>
      {value &&
        (value.text !== null ? (
          <TextView text={value.text} path={path} />
        ) : isImagePath(path) ? (
          <img src={value.url} alt={path} />
        ) : (
          <p className="rw-muted">{trans.__('This is a binary file. Download it to open it.')}</p>
        ))}
    </div>
  );
}
