// This module says what each slug in a finding's `suggested_next` stands for. Other tools route findings by the
// slugs, so those are fixed, and people are shown these words beside them.
import type { RoutingSlug } from '../verdict/issues.js';

export const FOLLOW_UPS: Record<RoutingSlug, string> = {
  niobe: 'security architecture',
  switch: 'network security',
  neo: 'red team',
  keymaker: 'compliance',
  'john-wick': 'incident response',
};

export const describeFollowUps = (slugs: RoutingSlug[]): string =>
  slugs.map((slug) => `${FOLLOW_UPS[slug]} (${slug})`).join(', ');
