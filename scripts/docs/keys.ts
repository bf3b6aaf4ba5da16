// This module writes the manual's page of keys from the schemas of the YAML files. It throws for a key that has no
// description.
import * as z from 'zod';
import { COMMON_KEYS } from '../../src/faults/fault-kind.js';
import { listFaults } from '../../src/faults/fault-kinds.js';
import { endpointFields } from '../../src/platform/http/endpoint.js';
import { windowSchema } from '../../src/registry/calendar.js';
import { registryJsonSchema } from '../../src/registry/scaffold.js';
import { settingsSchema } from '../../src/registry/settings.js';
import { entrySchema } from '../../src/registry/target-schema.js';
import { code, list, plain } from './markdown.js';

type Schema = z.core.JSONSchema.JSONSchema;

interface Key {
  name: string;
  isRequired: boolean;
  schema: Schema;
}

/** A set of keys that a kind takes all of, and that has a section of its own. */
interface Group {
  title: string;
  keys: Key[];
}

/** Zod calls a key optional if its schema begins with a transform, so each key is asked whether it may be absent. */
const jsonOf = (schema: z.ZodObject): Schema => ({
  ...z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' }),
  required: Object.entries<z.ZodType>(schema.shape).flatMap(([name, key]) =>
    key.safeParse(undefined).success ? [] : name,
  ),
});

/** Every form that a value may have, with lists and unions taken apart. */
function formsOf(schema: Schema): Schema[] {
  const inner = schema.anyOf ?? schema.oneOf ?? (schema.items ? [schema.items as Schema] : []);
  return [schema, ...inner.flatMap(formsOf)];
}

const typeOf = (kind: Schema): string | undefined => (kind.properties?.type as { const?: string } | undefined)?.const;
const kindsOf = (schema: Schema): Schema[] => [
  ...new Map(formsOf(schema).flatMap((form) => (typeOf(form) ? [[typeOf(form), form] as const] : []))).values(),
];

const keysOf = ({ properties = {}, required = [] }: Schema): Key[] =>
  Object.entries(properties)
    .filter(([name]) => name !== 'type')
    .map(([name, schema]) => ({ name, isRequired: required.includes(name), schema: schema as Schema }));

const identity = ({ name, schema }: Key): string => `${name} ${schema.description}`;
const label = ({ name, isRequired }: Key): string => (isRequired ? `**${code(name)}**` : code(name));
const link = (text: string, title: string): string => `[${text}](#${title.toLowerCase().replaceAll(' ', '-')})`;

const REQUEST: Group = { title: 'Request keys', keys: keysOf(jsonOf(z.object(endpointFields))) };

/** Text goes unsaid, and so does a number whose key names its unit. */
function valueOf({ name, schema }: Key): string | undefined {
  if (schema.enum) return schema.enum.join('/');
  if (/_(seconds|days|ms|percent)$/.test(name)) return undefined;
  const types = formsOf(schema).map(({ type }) => [type].flat()[0]);
  const words = { array: 'list', object: 'map', boolean: 'boolean', integer: 'number' };
  return Object.entries(words).find(([type]) => types.some((found) => found === type))?.[1];
}

/** Writes lists of keys, and says each key that several lists share only once. */
class KeyLists {
  /** By name. Where a name has several meanings, the most common one is the shared one. */
  readonly shared = new Map<string, Key>();

  constructor(
    private readonly groups: Group[],
    kinds: Schema[],
  ) {
    const keys = kinds
      .flatMap((kind) => this.split(keysOf(kind)).rest)
      .filter((key) => !REQUEST.keys.map(identity).includes(identity(key)));
    const uses = (key: Key): number => keys.filter((other) => identity(other) === identity(key)).length;
    for (const key of keys) {
      const rival = this.shared.get(key.name);
      if (uses(key) > (rival ? uses(rival) : 1)) this.shared.set(key.name, { ...key, isRequired: false });
    }
  }

  private split(keys: Key[]): { groups: Group[]; rest: Key[] } {
    const groups = this.groups.filter((group) => group.keys.every((key) => keys.map(identity).includes(identity(key))));
    const grouped = groups.flatMap((group) => group.keys.map(identity));
    return { groups, rest: keys.filter((key) => !grouped.includes(identity(key))) };
  }

  /** `value` stands in for the keys inside it. */
  item(key: Key, value?: string): string {
    const { description } = key.schema;
    if (!description) throw new Error(`The key ${key.name} has no description. Add .describe() to its schema.`);
    const map = value ? undefined : formsOf(key.schema).find(({ properties }) => properties);
    const shown = value ?? (map && key.schema.type !== 'array' ? undefined : valueOf(key));
    return `${label(key)}${shown ? ` (${shown})` : ''}: ${plain(description)}${map ? this.inside(map) : ''}`;
  }

  /** The groups and shared keys that it takes, and then a list of its own. */
  inside(map: Schema): string {
    const { groups, rest } = this.split(keysOf(map));
    const isShared = (key: Key): boolean =>
      [...REQUEST.keys, ...this.shared.values()].map(identity).includes(identity(key));
    const named = [...groups.map(({ title }) => link(title.toLowerCase(), title)), ...rest.filter(isShared).map(label)];
    const own = rest.filter((key) => !isShared(key)).map((key) => this.item(key));
    return `${named.length > 0 ? ` Takes ${named.join(', ')}.` : ''}\n${list(own)}`.trimEnd();
  }
}

/** The section for the kinds of each key of a target that has a `type`. */
const SECTIONS: Record<string, string> = {
  fault: 'Faults',
  drill: 'Drills',
  probe: 'Probes',
  service_probe: 'Service probes',
  must_deny: 'Denial checks',
  alert_source: 'Alert sources',
  snapshot_source: 'Snapshots',
  rule_source: 'Rule sources',
};

export function keysPage(): string[] {
  const definitions = registryJsonSchema().definitions as Record<string, Schema>;
  const targetKeys = keysOf({ properties: definitions, required: jsonOf(entrySchema).required });
  const kinds = (key: string): Schema[] => kindsOf(definitions[key] ?? {});
  const groups: Group[] = [
    { title: 'Action keys', keys: keysOf(definitions.inject ?? {}) },
    REQUEST,
    { title: 'Fault keys', keys: keysOf(jsonOf(z.object(COMMON_KEYS))) },
  ];
  const lists = new KeyLists(groups, Object.keys(SECTIONS).flatMap(kinds));
  const items = (keys: Key[]): string => list(keys.map((key) => lists.item(key)));

  const targetItem = (key: Key): string => {
    const section = SECTIONS[key.name];
    if (section) return lists.item(key, link('types', section));
    if (kinds(key.name).length > 0) throw new Error(`The kinds of ${key.name} need a section in SECTIONS.`);
    return lists.item(key);
  };
  const kindItem = (key: string, kind: Schema): string => {
    const fault = key === 'fault' ? listFaults().find(({ type }) => type === typeOf(kind)) : undefined;
    return `${code(typeOf(kind) ?? '')}:${fault ? ` ${fault.summary}.` : ''}${lists.inside(kind)}`;
  };

  return [
    '# Keys',
    'A **bold** key is required. A value is text unless marked, or named for its unit. [The registry](registry.md) ' +
      'has the forms that values may take. A key that is only named is explained under [request keys](#request-keys) or [shared keys](#shared-keys).',
    '## Targets',
    'A target also needs `fault`, or `inject` and `restore`, or a [drill](drills.md), which needs fewer keys. The sections below list each `type`.',
    list(targetKeys.map(targetItem)),
    ...Object.entries(SECTIONS).flatMap(([key, title]) => [
      `## ${title}`,
      list(kinds(key).map((kind) => kindItem(key, kind))),
    ]),
    ...groups.flatMap(({ title, keys }) => [`## ${title}`, items(keys)]),
    '## Shared keys',
    items([...lists.shared.values()].sort((a, b) => a.name.localeCompare(b.name, 'en'))),
    '## blackout.yaml',
    'Each item of `windows` has:',
    items(keysOf(jsonOf(windowSchema))),
    '## config.yaml',
    items(keysOf(jsonOf(settingsSchema))),
  ];
}
