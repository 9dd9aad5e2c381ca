import { expect, test } from 'vitest';
import { RestartDetector } from '../src/runs/restart-detector';

test('only the first idle message of a later process is a restart', () => {
  const detector = new RestartDetector();
  expect(detector.recordIdle('first')).toBeUndefined();
  detector.recordStatus('restarting');
  const causes = ['first', 'second', 'second'].map(id => detector.recordIdle(id));
  expect(causes).toEqual([undefined, 'restart', undefined]);
});

test.for(['autorestarting', 'dead'] as const)('the status %s makes one restart a crash', status => {
  const detector = new RestartDetector();
  detector.recordIdle('first');
  detector.recordStatus(status);
  expect(['second', 'third'].map(id => detector.recordIdle(id))).toEqual(['crash', 'restart']);
});
