// This module says where a prod target's staging twin is no rehearsal of it. Twins differ in hosts and addresses by
// nature, so it compares kinds and names, and leaves out the words that only say where something is.

import type { ProbeSpec, Target } from '../target.js';

const PLACE = /^(prod|production|prd|staging|stage|stg|[a-z]?\d*)$/;

const wordsOf = (...texts: string[]): string[] =>
  texts.flatMap((text) => text.toLowerCase().split(/[^a-z0-9]+/)).filter((word) => !PLACE.test(word));

const readAlike = (a: string[], b: string[]): boolean => wordsOf(...a).join() === wordsOf(...b).join();

function isSameFault(prod: Target, twin: Target): boolean {
  if (prod.fault?.type !== twin.fault?.type) return false;
  if (prod.fault && prod.fault.mode === twin.fault?.mode) return true;
  return readAlike([prod.inject.name], [twin.inject.name]) || readAlike(prod.inject.run, twin.inject.run);
}

function isSameProbe(prod: ProbeSpec, twin: ProbeSpec): boolean {
  if (typeof prod !== 'string' && typeof twin !== 'string') return prod.type === twin.type;
  if (typeof prod !== 'string' || typeof twin !== 'string') return false;
  return readAlike([prod], [twin]) || wordsOf(prod).some((word) => wordsOf(twin).includes(word));
}

const alertNames = ({ alert_source }: Target): string[] =>
  alert_source.flatMap(({ match }) => (match as { alertname?: string } | undefined)?.alertname ?? []);

/** Staging seldom pages anyone, so one kind of source in common is enough. */
function isSameAlert(prod: Target, twin: Target): boolean {
  const [names, twinNames] = [alertNames(prod), alertNames(twin)];
  const isSameRule = names.some((name) => twinNames.some((other) => readAlike([name], [other])));
  if (names.length > 0 && twinNames.length > 0 && !isSameRule) return false;
  return prod.alert_source.some(({ type }) => twin.alert_source.some((source) => source.type === type));
}

/** Undefined if the twin is like its prod target. */
export function twinDifference(prod: Target, twin: Target): string | undefined {
  const alike = {
    fault: isSameFault(prod, twin),
    probe: isSameProbe(prod.probe, twin.probe),
    alert: isSameAlert(prod, twin),
  };
  const parts = Object.entries(alike).flatMap(([part, isAlike]) => (isAlike ? [] : part));
  if (parts.length === 0) return undefined;
  const listed = new Intl.ListFormat('en-GB').format(parts);
  return `The staging twin ${twin.id} has another ${listed}, so its PASS says little about ${prod.id}.`;
}
