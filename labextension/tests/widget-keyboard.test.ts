import { expect, test } from 'vitest';
import { isControlKey } from '../src/widget/keyboard-model';

const NO_MODIFIERS = { altKey: false, ctrlKey: false, metaKey: false, shiftKey: false };

test.for([
  { key: 'ArrowDown', expected: true },
  { key: 'd', expected: true },
  { key: 'Enter', expected: true },
  { key: 'M', shiftKey: true, expected: true },
  { key: 'Enter', shiftKey: true, expected: false },
  { key: 's', ctrlKey: true, expected: false },
  { key: 'Escape', expected: false }
])('a control gets plain keys, and the notebook its other shortcuts: %o', state => {
  expect(isControlKey({ ...NO_MODIFIERS, ...state })).toBe(state.expected);
});
