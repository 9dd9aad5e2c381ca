import { expect, test } from 'vitest';
import { createDoubleEscapeDetector } from '../src/double-escape';

type KeyPress = Partial<KeyboardEvent> & { inScope?: boolean };

/** Return the indexes of the presses that complete a double escape. They default to 10 ms apart. */
function detectPresses(...presses: KeyPress[]): number[] {
  const detectDoubleEscape = createDoubleEscapeDetector();
  return presses.flatMap(({ inScope = true, ...fields }, index) => {
    const event = { key: 'Escape', timeStamp: index * 10, ...fields } as KeyboardEvent;
    return detectDoubleEscape(event, inScope) ? [index] : [];
  });
}

test('each pair of presses is detected once', () => {
  expect(detectPresses({}, {}, {}, {}, {})).toEqual([1, 3]);
});

test('a press after 500 ms starts a new pair', () => {
  expect(detectPresses({}, { timeStamp: 500 }, { timeStamp: 999 })).toEqual([2]);
});

test.for<KeyPress>([
  { key: 'a' },
  { repeat: true },
  { isComposing: true },
  { altKey: true },
  { ctrlKey: true },
  { metaKey: true },
  { shiftKey: true },
  { inScope: false }
])('a press with %o neither completes nor starts a pair', press => {
  expect(detectPresses({}, press, {})).toEqual([]);
});
