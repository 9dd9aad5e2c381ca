import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { isControlKey } from './keyboard-model';

const PICKER_SELECTOR = '.rewind-picker';
const CONTROL_SELECTOR = `${PICKER_SELECTOR} :not(:read-write)`;

/** Adds the keyboard handling that the kernel cannot give the ipywidgets of `%rewind`. */
export const widgetPlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-rewind:widget',
  description: 'Makes the widget of %rewind work by keyboard in a notebook.',
  autoStart: true,
  activate: () => {
    window.addEventListener('keydown', keepKeyFromNotebook, { capture: true });
    const observer = new MutationObserver(() => recoverFocus());
    let recoverFocus = () => {};
    window.addEventListener('focusin', ({ target }) => {
      const picker = target instanceof Element && target.closest(PICKER_SELECTOR);
      observer.disconnect();
      if (picker) {
        recoverFocus = () => target.isConnected || focusReplacement(picker, target);
        observer.observe(picker, { childList: true, subtree: true });
      }
    });
  }
};

/** In command mode, a notebook takes the arrow keys of a list, and deletes the cell on `d d`. */
function keepKeyFromNotebook(event: KeyboardEvent): void {
  const { target, key, repeat } = event;
  if (target instanceof Element && target.matches(CONTROL_SELECTOR) && isControlKey(event)) {
    event.stopPropagation();
    if (repeat && key === 'Enter') {
      event.preventDefault();
    }
  }
}

/** Focus the button that has replaced `removed`, or else the list. */
function focusReplacement(picker: Element, removed: Element): void {
  // A preview that was replaced has to be read before it is applied.
  const buttons = picker.querySelectorAll<HTMLElement>('button:enabled:not(.mod-primary)');
  const button = [...buttons].find(({ textContent }) => textContent === removed.textContent);
  if (document.activeElement === document.body) {
    (button ?? picker.querySelector('select'))?.focus({ preventScroll: true });
  }
}
