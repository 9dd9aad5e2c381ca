import { ReactWidget } from '@jupyterlab/ui-components';
import { Widget } from '@lumino/widgets';
import * as React from 'react';
import { ProgressBar } from '../controls';
import { RewindContext, useRewind } from '../hooks';
import type { IRewind } from '../tokens';

/** Closes a dialog. `done` is true if its action succeeded. */
export type CloseDialog = (done?: boolean) => void;

const FOCUS_SELECTORS = { submit: '[type=submit]', text: '[type=text]', select: 'select' };

const openDialogs = new Set<CloseDialog>();

/** Show the element from `render` until it calls `close`, and resolve to that call's `done`. */
export function showModal(rewind: IRewind, render: (close: CloseDialog) => JSX.Element) {
  return new Promise<boolean>(resolve => {
    const close = (done = false) => {
      // Closing the dialog before disposal lets the browser restore the focus.
      widget.node.querySelector('dialog')?.close();
      widget.dispose();
      openDialogs.delete(close);
      resolve(done);
    };
    const widget = createWidget(rewind, render(close));
    openDialogs.add(close);
    Widget.attach(widget, document.body);
  });
}

/** Cancel every open dialog, the topmost first. */
export function closeModals(): void {
  [...openDialogs].reverse().forEach(close => close());
}

/** Return a Lumino widget that renders `element` with the extension's services. */
export function createWidget(rewind: IRewind, element: JSX.Element): ReactWidget {
  return ReactWidget.create(
    <RewindContext.Provider value={rewind}>{element}</RewindContext.Provider>
  );
}

/** A native dialog, because JupyterLab's `Dialog` captures the arrow keys and Enter. */
export function Modal(props: {
  title: string;
  /** Shown beside the title. */
  origin?: string;
  subtitle?: string;
  size?: 'small' | 'field';
  /** The type of the control to focus. React's `autoFocus` is applied before the dialog opens. */
  initialFocus?: keyof typeof FOCUS_SELECTORS;
  /** Rendered to the left of the children. */
  aside?: React.ReactNode;
  closeLabel?: string;
  /** Further buttons in the footer. */
  buttons?: React.ReactNode;
  loading?: boolean;
  /** What submitting does. It is below the children, so that its height does not move them. */
  status?: React.ReactNode;
  error?: string;
  /** The default button, which Enter activates. */
  submit?: { label: string; pending: boolean; disabled: boolean; onSubmit: () => unknown };
  close: CloseDialog;
  children?: React.ReactNode;
}): JSX.Element {
  const { trans } = useRewind();
  const { submit, initialFocus } = props;
  const dialogRef = React.useRef<HTMLDialogElement>(null);
  const titleId = React.useId();
  React.useLayoutEffect(() => {
    dialogRef.current!.showModal();
    const selector = initialFocus ? FOCUS_SELECTORS[initialFocus] : '.rw-Modal-main';
    dialogRef.current!.querySelector<HTMLElement>(selector)?.focus();
  }, [initialFocus]);
  const submitterRef = React.useRef<HTMLElement>();
  const pending = Boolean(submit?.pending);
  React.useLayoutEffect(() => {
    if (pending) {
      // The focused field is now disabled.
      dialogRef.current!.querySelector<HTMLElement>('[type=submit]')!.focus();
    } else if (submitterRef.current) {
      const result = dialogRef.current!.querySelector<HTMLElement>('[data-focus-after-submit]');
      (result ?? submitterRef.current).focus();
    }
  }, [pending]);

  const onSubmit = (event: React.SyntheticEvent) => {
    event.preventDefault();
    if (submit && !submit.disabled) {
      submitterRef.current = document.activeElement as HTMLElement;
      submit.onSubmit();
    }
  };
  const onKeyDown = (event: React.KeyboardEvent) => {
    const inPrompt = (event.target as Element).matches('[data-submit-on-enter]') && !event.shiftKey;
    const isSubmitKey = event.key === 'Enter' && (inPrompt || event.ctrlKey || event.metaKey);
    const isNewLine = (event.target as Element).matches('textarea') && !isSubmitKey;
    if (event.key === 'Enter' && event.repeat && !isNewLine) {
      // The key has been down since it opened the dialog, or turned its button into a confirmation.
      event.preventDefault();
    } else if (isSubmitKey && !event.nativeEvent.isComposing) {
      onSubmit(event);
    }
  };
  // The second click of a double click is not meant for what the first one put under the pointer.
  const wasClickedRef = React.useRef(false);
  const ignoreSecondClick = (event: React.MouseEvent) => {
    if (event.detail === 1) {
      wasClickedRef.current = true;
    } else if (event.detail > 1 && !wasClickedRef.current) {
      event.preventDefault();
      event.stopPropagation();
    }
  };
  const onCancel = (event: React.SyntheticEvent) => {
    event.preventDefault();
    props.close();
  };
  return (
    <dialog
      ref={dialogRef}
      className={`jp-ThemedContainer rw-Modal${props.size ? ` rw-mod-${props.size}` : ''}`}
      aria-labelledby={titleId}
      data-lm-suppress-shortcuts
      data-jp-suppress-context-menu
      onCancel={onCancel}
      onKeyDown={onKeyDown}
      onMouseDownCapture={ignoreSecondClick}
      onClickCapture={ignoreSecondClick}
    >
      <form onSubmit={onSubmit}>
        <div className="rw-Modal-header">
          <h2 id={titleId}>{props.title}</h2>
          {props.origin && <span className="rw-muted">{props.origin}</span>}
          {props.subtitle && (
            // It scrolls if it is long, which takes the focus.
            <p tabIndex={/\n|.{160}/.test(props.subtitle) ? 0 : undefined}>{props.subtitle}</p>
          )}
        </div>
        <ProgressBar active={Boolean(props.loading) || pending} />
        <fieldset className="rw-Modal-body" role="none" disabled={pending}>
          {props.aside && <div className="rw-Modal-aside">{props.aside}</div>}
          <div
            className="rw-Modal-main"
            role="region"
            aria-label={trans.__('Preview')}
            aria-busy={props.loading}
            tabIndex={0}
          >
            {props.children}
          </div>
        </fieldset>
        <div className="rw-Modal-footer">
          <div className="rw-Modal-status">
            <div role="status" aria-label={trans.__('Outcome')} aria-busy={props.loading}>
              {props.status}
            </div>
            <p role="alert" className="rw-error">
              {props.error}
            </p>
          </div>
          {props.buttons}
          <button type="button" className="rw-Button" onClick={onCancel}>
            {props.closeLabel ?? (submit && !pending ? trans.__('Never mind') : trans.__('Close'))}
          </button>
          {submit && (
            <button
              type="submit"
              className="rw-Button rw-mod-accept"
              aria-disabled={submit.disabled}
              // The first click can turn the button into a confirmation.
              onClick={event => event.detail > 1 && event.preventDefault()}
            >
              {submit.label}
            </button>
          )}
        </div>
      </form>
    </dialog>
  );
}
