// This module writes the manual's page of the codes that a scan can give. A code and its cause must both be listed.
import { DELIVERY_CODES } from '../../src/rules/delivery/problems.js';
import { FIRING_CODES } from '../../src/rules/scan/firing.js';
import { code, list } from './markdown.js';

export const CAUSES: Record<string, string> = {
  no_such_metric: 'The metric has had no series, and no rule records it.',
  no_such_target: 'No target has the `job` or `instance`.',
  no_series_yet: '`ALERTS`, or a declared metric, has no series now. Only a note.',
  no_such_label: 'No series has the label.',
  no_such_value: "No series has the label's value.",
  metric_gone: 'The metric stopped, though its targets are up.',
  exporter_down: 'Its target is down now. Only a note.',
  recording_rule_removed: 'The files drop a recording rule that it reads.',
  recording_rule_fails: 'A recording rule that it reads fails.',
  sides_never_join: "An operator's sides have different labels.",
  buckets_dropped: '`histogram_quantile` gets no `le`.',
  window_too_short: 'A window holds too few samples.',
  samples_too_rare: 'Samples are over five minutes apart.',
  threshold_out_of_range: 'The test can never hold, as with a ratio `> 5`.',
  evaluation_fails: 'The server cannot evaluate it.',
  rule_paused: 'The engine does not evaluate it.',
  no_data: 'Grafana found no data.',
  labels_collide: 'It overwrites the label that tells its series apart.',
  first_event_missed: 'A counter is born at 1, which `increase` misses.',
  bool_always_fires: 'With `bool`, the test always gives a series.',
  value_in_label: '`$value` in a label keeps restarting `for`.',
  template_invalid: 'The server would refuse a template.',
  template_fails: 'A template gives an error.',
  no_query_api: 'The engine runs no queries for Smith.',
  not_promql: 'The rule is in another language.',
  query_failed: "The server failed one of Smith's queries.",
  no_series: 'It has no series, and no cause was found.',

  no_alertmanager: 'The server knows no Alertmanager.',
  send_failing: 'Sending fails, and Prometheus has dropped a tenth of its alerts.',
  dropped_by_relabel: '`alert_relabel_configs` drops the alert.',
  routed_to_nobody: 'Its receiver has no integration.',
  silenced: 'A silence covers it now.',
  inhibited: 'Another alert inhibits it. It is `blocked` if that one can never stop.',
  muted: 'Time intervals mute all its routes. It is `blocked` if that lasts a year.',
  receiver_failing:
    'Notices were given up, or a tenth of requests failed. It is `blocked` if none ever worked, with no reload since, and an alert waits.',
  sending_unknown: 'The engine hides its external labels or relabelling.',
  routes_unknown: 'Alertmanager cannot be read, hides its configuration, or is several that differ.',
  silences_unread: 'With `--routes`, no live silences could be read. Only a note.',
  labels_unknown: "Its route depends on a label that no series shows yet, or on the server's time zone.",
};

const causesOf = (codes: readonly string[]): string => list(codes.map((name) => `${code(name)}: ${CAUSES[name]}`));

export const problemsPage = (): string[] => [
  "# A scan's problem codes",
  'A [scan](scan.md) prints the fix with each problem.',
  '## Why a rule may not fire',
  causesOf(FIRING_CODES),
  '## Why nobody may hear it',
  causesOf(DELIVERY_CODES),
];
