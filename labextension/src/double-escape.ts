import type { IRewind } from './tokens';

const MAX_INTERVAL_MS = 500;

/** Return a function that takes each keydown, and returns true for a second Esc in scope. */
export function createDoubleEscapeDetector() {
  let firstPressTime = -Infinity;
  return (event: KeyboardEvent, inScope: boolean): boolean => {
    const { key, repeat, isComposing, timeStamp } = event;
    const hasModifier = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
    const isEscape = inScope && key === 'Escape' && !repeat && !isComposing && !hasModifier;
    const isSecondPress = isEscape && timeStamp - firstPressTime < MAX_INTERVAL_MS;
    firstPressTime = isEscape && !isSecondPress ? timeStamp : -Infinity;
    return isSecondPress;
  };
}

/** Call `callback` on Esc Esc inside `selector`. A key binding would delay every single Esc. */
export function onDoubleEscape(
  { settings }: IRewind,
  selector: string,
  callback: (element: Element) => void
): void {
  const detectDoubleEscape = createDoubleEscapeDetector();
  const onKeyDown = (event: KeyboardEvent) => {
    const element =
      event.key === 'Escape' && event.target instanceof Element && event.target.closest(selector);
    if (detectDoubleEscape(event, Boolean(element)) && settings.composite.doubleEscape) {
      // Deferred until after the key's own handlers, which can move the focus.
      setTimeout(() => callback(element as Element));
    }
  };
  window.addEventListener('keydown', onKeyDown, { capture: true, passive: true });
}
