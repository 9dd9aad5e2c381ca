import * as React from 'react';
import type { Change } from '../api';
import { useRewind } from '../hooks';
import type { Sides } from './editors';

type DataDiff = NonNullable<Change['data']>;

/** What changed in a table or an array, with its sample rows as in a unified diff. */
export function DataDiffView({ data, sides }: { data: DataDiff; sides: Sides }): JSX.Element {
  const { trans } = useRewind();
  return (
    <div className="rw-DataDiff">
      <ul>
        {data.notes.map((note, index) => (
          <li key={index}>{note}</li>
        ))}
      </ul>
      {data.samples.length > 0 && (
        <div className="rw-Table" role="group" aria-label={trans.__('Sample rows')} tabIndex={0}>
          <table>
            <thead>
              <tr>
                <th scope="col" colSpan={2}>
                  {trans.__('Sample rows')}
                </th>
                {data.sample_columns.map((name, index) =>
                  name ? (
                    <th key={index} scope="col">
                      {name}
                    </th>
                  ) : (
                    <td key={index} />
                  )
                )}
              </tr>
            </thead>
            <tbody>
              {data.samples.map((sample, index) => (
                <React.Fragment key={index}>
                  <SampleRow
                    label={sample.label}
                    side="old"
                    sideLabel={sides[0]}
                    values={sample.old}
                    otherValues={sample.new}
                  />
                  <SampleRow
                    label={sample.label}
                    side="new"
                    sideLabel={sides[1]}
                    values={sample.new}
                    otherValues={sample.old}
                  />
                </React.Fragment>
              ))}
            </tbody>
          </table>
        </div>
      )}
    </div>
  );
}

function SampleRow(props: {
  label: string;
  side: 'old' | 'new';
  sideLabel: string;
  values: (string | null)[] | null;
  otherValues: (string | null)[] | null;
}): JSX.Element | null {
  const { trans } = useRewind();
  const { values, otherValues, side } = props;
  return (
    values && (
      <tr data-side={side}>
        <td title={props.sideLabel} aria-label={props.sideLabel}>
          {side === 'old' ? '−' : '+'}
        </td>
        <td>{props.label}</td>
        {values.map((value, index) => (
          <td key={index} data-changed={otherValues !== null && otherValues[index] !== value}>
            {value ?? <i className="rw-muted">{trans.__('null')}</i>}
          </td>
        ))}
      </tr>
    )
  );
}
