import * as React from 'react';
import type { Result } from '../api';
import { Checkbox } from '../controls';
import { useRewind } from '../hooks';
import { listOtherFiles } from './plan-model';

/** A checkbox for each changed file that a manual checkpoint restores only on request. */
export function OtherFiles(props: {
  plan: Result;
  included: string[];
  onChange: (paths: string[]) => void;
}): JSX.Element | null {
  const { trans } = useRewind();
  const { included, onChange } = props;
  // A file that was just unticked is in neither list until the next dry run arrives.
  const [tickedPaths, setTickedPaths] = React.useState(included);
  const paths = listOtherFiles(props.plan, tickedPaths);
  const togglePath = (path: string) => {
    setTickedPaths([...tickedPaths, path]);
    onChange(
      included.includes(path) ? included.filter(other => other !== path) : [...included, path]
    );
  };
  const label = trans.__('Other files changed since. Tick those that should go back too.');
  return paths.length === 0 ? null : (
    <div className="rw-OtherFiles" role="group" aria-label={label}>
      <p>{label}</p>
      <div>
        {paths.map(path => (
          <Checkbox
            key={path}
            label={path}
            checked={included.includes(path)}
            onChange={() => togglePath(path)}
          />
        ))}
      </div>
    </div>
  );
}
