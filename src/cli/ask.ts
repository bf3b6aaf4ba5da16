// This module asks a question of the root that a command's flags name.
import { askRoot } from '../library/ask.js';
import { findRoot } from '../platform/root.js';
import type { Questions, Topic } from '../status/questions.js';
import type { GlobalOptions } from './context.js';

export const ask = async <T extends Topic>(
  options: GlobalOptions,
  topic: T,
  argument: Questions[T][0],
): Promise<Questions[T][1]> => askRoot(findRoot(options.root), topic, argument);
