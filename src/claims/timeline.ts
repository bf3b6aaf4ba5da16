// This module names the parts of a timeline. It holds types only, so that workflows do not load their schemas.

import type * as z from 'zod';
import type * as schemas from './timeline-schema.js';

export type { AbortReason, Dismissal, Restorer } from './timeline-schema.js';

export type Timeline = z.output<typeof schemas.timelineSchema>;
export type Rules = z.output<typeof schemas.rulesSchema>;
export type Span = z.output<typeof schemas.spanSchema>;
export type AlertTrace = z.output<typeof schemas.alertTraceSchema>;
export type DenialTrace = z.output<typeof schemas.denialTraceSchema>;
export type FaultTrace = z.output<typeof schemas.faultTraceSchema>;
export type DrillTrace = z.output<typeof schemas.drillTraceSchema>;
export type Traffic = z.output<typeof schemas.trafficSchema>;
export type Restoration = z.output<typeof schemas.restorationSchema>;
export type Stop = Timeline['stop'];
export type Skew = Timeline['skews'][number];
