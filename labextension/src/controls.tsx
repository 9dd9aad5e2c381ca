import { caretDownIcon, caretRightIcon, type LabIcon } from '@jupyterlab/ui-components';
import * as React from 'react';
import { useRewind } from './hooks';

/** An indeterminate progress bar. Its CSS delays it, so that fast operations do not flicker. */
export function ProgressBar({ active }: { active: boolean }): JSX.Element {
  const { trans } = useRewind();
  return (
    <div className="rw-Progress">
      {active && <div role="progressbar" aria-label={trans.__('Working')} />}
    </div>
  );
}

/** The icon of an expandable item. */
export function Caret({ expanded }: { expanded: boolean }): JSX.Element {
  const icon = expanded ? caretDownIcon : caretRightIcon;
  return <icon.react tag="span" />;
}

interface IButtonProps {
  label: string;
  icon?: LabIcon;
  /** The tooltip. */
  title?: string;
  className?: string;
  pressed?: boolean;
  disabled?: boolean;
  onClick: () => unknown;
}

/**
 * A button that acts once for a double click, and is off until the promise from `onClick` settles.
 * It keeps the focus while it is off, which a native `disabled` would drop.
 */
export function Button(props: IButtonProps & { iconOnly?: boolean }): JSX.Element {
  const { label, iconOnly, className = '' } = props;
  const [pending, setPending] = React.useState(false);
  const disabled = pending || props.disabled;
  const onClick = ({ detail }: React.MouseEvent) => {
    const result = disabled || detail > 1 || props.onClick();
    if (result instanceof Promise) {
      setPending(true);
      void result.finally(() => setPending(false));
    }
  };
  return (
    <button
      type="button"
      className={`rw-Button ${className}`}
      title={props.title}
      aria-label={iconOnly ? label : undefined}
      aria-pressed={props.pressed}
      aria-disabled={disabled}
      onClick={onClick}
    >
      {props.icon && <props.icon.react tag="span" />}
      {!iconOnly && <span>{label}</span>}
    </button>
  );
}

/** A button whose label is only its tooltip and accessible name. */
export function IconButton(props: IButtonProps & { icon: LabIcon }): JSX.Element {
  return <Button iconOnly className="rw-mod-icon" title={props.label} {...props} />;
}

/** A labelled text input. */
export function TextField(props: {
  label: string;
  value: string;
  onChange: (value: string) => void;
}) {
  return (
    <label className="rw-Field">
      {props.label}
      <input
        type="text"
        spellCheck={false}
        value={props.value}
        onChange={event => props.onChange(event.target.value)}
      />
    </label>
  );
}

/** A collapsed section, whose children are rendered only while it is open. */
export function Disclosure(props: { label: string; children: React.ReactNode }): JSX.Element {
  const [isOpen, setIsOpen] = React.useState(false);
  return (
    <details className="rw-Disclosure" onToggle={event => setIsOpen(event.currentTarget.open)}>
      <summary>{props.label}</summary>
      {isOpen && props.children}
    </details>
  );
}

/** A checkbox with a label. */
export function Checkbox(props: { label: string; checked: boolean; onChange: () => void }) {
  return (
    <label className="rw-Checkbox">
      <input type="checkbox" checked={props.checked} onChange={props.onChange} />
      {props.label}
    </label>
  );
}

/** Native radio buttons, so that the arrow keys select and Enter submits. */
export function RadioGroup<T extends string | number>(props: {
  label: string;
  options: { value: T; label: string; detail?: string }[];
  value: T | undefined;
  onChange: (value: T) => void;
  className?: string;
  autoFocus?: boolean;
}): JSX.Element {
  const name = React.useId();
  const groupRef = React.useRef<HTMLDivElement>(null);
  const { autoFocus, value, className = 'rw-RadioGroup' } = props;
  React.useLayoutEffect(() => {
    if (autoFocus) {
      groupRef.current!.querySelector<HTMLElement>(':checked')?.focus();
    }
  }, [autoFocus, value]);
  return (
    <div ref={groupRef} role="radiogroup" aria-label={props.label} className={className}>
      {props.options.map(option => (
        <label key={option.value}>
          <input
            type="radio"
            name={name}
            checked={option.value === value}
            onChange={() => props.onChange(option.value)}
          />
          <span>
            {option.label}
            {option.detail && <small>{option.detail}</small>}
          </span>
        </label>
      ))}
    </div>
  );
}
