// This module turns parsed YAML into plain values that remember their lines, within limits that stop an alias bomb.
import { type Alias, isAlias, isMap, isScalar, isSeq, type ParsedNode, type Scalar, type YAMLMap } from 'yaml';
import { isFields } from '../../shared/json.js';
import type { Flaw, Path } from './problem.js';

/** Far above 10,000 full targets, and far below what an alias bomb expands to. */
const MAX_VALUES = 2_000_000;
const MAX_CHARACTERS = 100_000_000;
const MAX_DEPTH = 64;
const STANDARD_TAG = /^tag:yaml\.org,2002:(str|int|float|bool|null|map|seq|timestamp|merge)$/;

/** A value, with where and how it was written. */
export interface Tree {
  value: unknown;
  offset: number;
  /** The text of a scalar that has no quotes. */
  typed?: string;
  children?: Map<PropertyKey, Tree>;
  /** The share of the limits that it takes once its aliases are expanded. */
  weight: number;
}

export type PlacedFlaw = Flaw & { offset: number };

export class TooComplex extends Error {}

/** A number or boolean only where it prints as it was typed, so that `007`, `1.10` and `True` reach a program intact. */
function valueOf(typed: string): unknown {
  if (/^(|~|null|Null|NULL)$/.test(typed)) return null;
  if (typed === 'true' || typed === 'false') return typed === 'true';
  return Number.isFinite(Number(typed)) && String(Number(typed)) === typed ? Number(typed) : typed;
}

function scalarTree(node: Scalar, offset: number): Tree {
  const text = node.source ?? '';
  const weight = 1 / MAX_VALUES + text.length / MAX_CHARACTERS;
  if (node.type !== 'PLAIN' || node.tag?.endsWith(':str')) return { value: text, offset, weight };
  return { value: valueOf(text), typed: text, offset, weight };
}

function parentTree(value: unknown, children: Map<PropertyKey, Tree>, offset: number): Tree {
  let weight = 1 / MAX_VALUES;
  for (const child of children.values()) weight += child.weight;
  if (weight > 1) throw new TooComplex();
  return { value, children, offset, weight };
}

/**
 * Turns parsed YAML into plain values. The library's own conversion would fail the whole file for one entry's
 * duplicate key, forget the lines, and search the document again for each alias.
 */
export class TreeBuilder {
  readonly flaws: PlacedFlaw[] = [];
  private readonly anchors = new Map<string, { tree: Tree; flaws: PlacedFlaw[] }>();

  build(node: ParsedNode | null, path: Path = [], offset = node?.range[0] ?? 0): Tree {
    if (path.length > MAX_DEPTH) throw new TooComplex();
    if (node === null) return { value: null, typed: '', offset, weight: 0 };
    if (isAlias(node)) return this.alias(node, path, offset);
    const flawsBefore = this.flaws.length;
    if (node.tag && !STANDARD_TAG.test(node.tag)) {
      this.flag(path, offset, 'This value starts with !, which YAML reads as a tag.', 'Put the value in quotes.');
    }
    const tree = isMap(node)
      ? this.mapping(node, path, offset)
      : isSeq(node)
        ? this.list(node.items, path, offset)
        : scalarTree(node, offset);
    if (node.anchor) this.anchors.set(node.anchor, { tree, flaws: this.flaws.slice(flawsBefore, flawsBefore + 1) });
    return tree;
  }

  private flag(path: Path, offset: number, message: string, fix: string): void {
    this.flaws.push({ path, offset, message, fix });
  }

  private alias(node: Alias, path: Path, offset: number): Tree {
    const anchored = this.anchors.get(node.source);
    if (!anchored) {
      const fix = 'Define the &anchor before its use, or put a value that starts with * in quotes.';
      this.flag(path, offset, 'This alias names no anchor above it.', fix);
      return { value: '*', offset, weight: 0 };
    }
    // Whoever borrows a flawed value has the flaw too.
    this.flaws.push(...anchored.flaws.map((flaw) => ({ ...flaw, path })));
    return { ...anchored.tree, offset };
  }

  private list(items: ParsedNode[], path: Path, offset: number): Tree {
    const trees = items.map((item, index) => this.build(item, [...path, index]));
    return parentTree(
      trees.map((tree) => tree.value),
      new Map(trees.entries()),
      offset,
    );
  }

  private mapping(node: YAMLMap.Parsed, path: Path, offset: number): Tree {
    const children = new Map<PropertyKey, Tree>();
    const merged: Tree[] = [];
    for (const pair of node.items) {
      const at = pair.key.range[0];
      const key = isScalar(pair.key) ? pair.key.source : undefined;
      if (key === undefined || key === '__proto__') {
        this.flag(path, at, 'A key here is not a plain name.', 'Put a value that starts with { or [ in quotes.');
        continue;
      }
      const child = this.build(pair.value, [...path, key], at);
      if (key === '<<') merged.push(...(Array.isArray(child.value) ? (child.children?.values() ?? []) : [child]));
      else if (children.has(key)) this.flag([...path, key], at, 'This is a duplicate key.', 'Keep one of the two.');
      else children.set(key, child);
    }
    for (const source of merged) {
      if (isFields(source.value))
        source.children?.forEach((child, key) => children.set(key, children.get(key) ?? child));
      else this.flag([...path, '<<'], source.offset, 'Only keys and values can be merged.', 'Write <<: *anchor.');
    }
    const value: Record<PropertyKey, unknown> = {};
    for (const [key, child] of children) value[key] = child.value;
    return parentTree(value, children, offset);
  }
}
