// This script writes `dist/index.d.ts`, with the library's types spelt out. The compiler's own declarations would import
// all of Smith's and those of its packages, and a user's compiler would have to accept them all.
import { writeFileSync } from 'node:fs';
import { format } from 'prettier';
import ts from 'typescript';

const ENTRY = 'src/library/index.ts';

const { config } = ts.readConfigFile('tsconfig.json', (path) => ts.sys.readFile(path)) as { config: unknown };
const { options } = ts.parseJsonConfigFileContent(config, ts.sys, '.');
// Reading the other packages' types would double the time. One that came to matter would show up as `any`, and fail.
const UNREAD = /node_modules\/(?!(zod|typescript|@types\/node)\/)/;
const fileExists = (path: string): boolean => !UNREAD.test(path) && ts.sys.fileExists(path);
const program = ts.createProgram([ENTRY], options, { ...ts.createCompilerHost(options), fileExists });
const checker = program.getTypeChecker();
const entry = program.getSourceFile(ENTRY);
const module = entry && checker.getSymbolAtLocation(entry);
if (!module) throw new Error(`${ENTRY} is not a module.`);

const exported = checker.getExportsOfModule(module).map((alias) => checker.getAliasedSymbol(alias));
const isValue = (symbol: ts.Symbol): boolean => (symbol.flags & ts.SymbolFlags.Value) !== 0;
const names = new Map(exported.map((symbol) => [checker.getDeclaredTypeOfSymbol(symbol), symbol.name]));

/** Such as Promise and AbortSignal, which the user has too. */
const isGlobal = (symbol: ts.Symbol | undefined): boolean =>
  symbol?.declarations?.some((node) => program.isSourceFileDefaultLibrary(node.getSourceFile())) === true &&
  (symbol.flags & (ts.SymbolFlags.Interface | ts.SymbolFlags.Method | ts.SymbolFlags.Property)) !== 0;
const isNodes = (symbol: ts.Symbol | undefined): boolean =>
  symbol?.declarations?.some((node) => node.getSourceFile().fileName.includes('/@types/node/')) === true;

function commentOf(symbol: ts.Symbol): string {
  const text = ts.displayPartsToString(symbol.getDocumentationComment(checker));
  return text && `/** ${text.replaceAll('\n', ' ')} */\n`;
}

function parametersOf({ parameters }: ts.Signature): string {
  const each = parameters.map((symbol) => {
    const isOptional = checker.isOptionalParameter(symbol.valueDeclaration as ts.ParameterDeclaration);
    return `${symbol.name}${isOptional ? '?' : ''}: ${refer(checker.getTypeOfSymbol(symbol))}`;
  });
  return `(${each.join(', ')})`;
}

function membersOf(type: ts.Type, properties = checker.getPropertiesOfType(type)): string {
  const named = properties.map((symbol) => {
    const mark = symbol.flags & ts.SymbolFlags.Optional ? '?' : '';
    return `${commentOf(symbol)}${JSON.stringify(symbol.name)}${mark}: ${refer(checker.getTypeOfSymbol(symbol))};`;
  });
  const indexed = checker
    .getIndexInfosOfType(type)
    .map((each) => `[key: ${refer(each.keyType)}]: ${refer(each.type)};`);
  return [...named, ...indexed].join('\n');
}

function spellOut(type: ts.Type): string {
  if (type.flags & ts.TypeFlags.Any) throw new Error('A type that the library exports holds "any".');
  if (type.isUnion()) return `(${type.types.map(refer).join(' | ')})`.replace('false | true', 'boolean');
  if (type.isIntersection()) return `(${type.types.map(refer).join(' & ')})`;
  if (!(type.flags & ts.TypeFlags.Object)) return checker.typeToString(type);
  const inner = (): string =>
    checker
      .getTypeArguments(type as ts.TypeReference)
      .map(refer)
      .join(', ');
  if (checker.isTupleType(type)) return `[${inner()}]`;
  if (checker.isArrayType(type)) return `${inner()}[]`;
  const symbol = type.getSymbol();
  if (isGlobal(symbol) || isNodes(symbol)) return `${symbol?.name}${inner() && `<${inner()}>`}`;
  const [signature] = type.getCallSignatures();
  if (signature) return `(${parametersOf(signature)} => ${refer(signature.getReturnType())})`;
  return `{\n${membersOf(type)}\n}`;
}

const refer = (type: ts.Type): string =>
  (type.flags & ts.TypeFlags.Any ? undefined : names.get(type)) ?? spellOut(type);

function declare(symbol: ts.Symbol): string {
  const type = checker.getDeclaredTypeOfSymbol(symbol);
  if (!isValue(symbol)) return `export type ${symbol.name} = ${spellOut(type)};`;
  const [signature] = checker.getTypeOfSymbol(symbol).getCallSignatures();
  if (signature)
    return `export declare function ${symbol.name}${parametersOf(signature)}: ${refer(signature.getReturnType())};`;
  const own = checker.getPropertiesOfType(type).filter((member) => !isGlobal(member) && !isNodes(member));
  const [base] = checker.getBaseTypes(type as ts.InterfaceType);
  return `export declare class ${symbol.name} ${base ? `extends ${refer(base)}` : ''} {\n${membersOf(type, own)}\n}`;
}

const text = exported.map((symbol) => commentOf(symbol) + declare(symbol)).join('\n\n');
writeFileSync('dist/index.d.ts', await format(text, { parser: 'typescript', printWidth: 120, singleQuote: true }));
