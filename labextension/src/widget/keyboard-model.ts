type KeyState = Pick<KeyboardEvent, 'key' | 'altKey' | 'ctrlKey' | 'metaKey' | 'shiftKey'>;

/** Return whether a key is for the widget's focused control, and not a notebook's shortcut. */
export function isControlKey({ key, altKey, ctrlKey, metaKey, shiftKey }: KeyState): boolean {
  const runsCell = shiftKey && key === 'Enter';
  return !(altKey || ctrlKey || metaKey || runsCell || key === 'Escape');
}
