import type { Schemas } from "../api/client";
import { asMap, rankOf, type Mapping } from "./value";

/** A node of the project's JSON Schema, as far as forms need it. */
export interface Schema {
  $ref?: string;
  anyOf?: Schema[];
  type?: string | string[];
  enum?: string[];
  default?: string;
  description?: string;
  items?: Schema;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  required?: string[];
  definitions?: Record<string, Schema>;
}

/** What forms are made from. */
export interface Grammar {
  schema: Schema;
  connectionKeys: Record<string, string[]>;
  connectionTypes: Schemas["ConnectionType"][];
}

export interface Struct {
  form: "struct";
  name: string;
  keys: Record<string, Schema>;
  required: string[];
  /** The key whose value may stand for the whole mapping. */
  short?: string;
}

/** What a key takes. */
export type Shape =
  { form: "text" | "switch" | "any" } | { form: "choice"; options: string[] } | { form: "list" | "map"; of: Shape } | Struct;

/** The short keys that are not their mapping's only required one. */
const shortKeys: Record<string, string> = { Schedule: "cron", Task: "run", Argument: "value" };

export function shapeOf(schema: Schema, root: Schema): Shape {
  const choices = alternatives(schema);
  const list = choices.find((choice) => choice.items);
  const name = choices
    .find((choice) => choice.$ref)
    ?.$ref?.split("/")
    .at(-1);
  const [first = {}] = choices;
  const types = [first.type].flat();
  if (list) return { form: "list", of: shapeOf(list.items!, root) };
  if (name) {
    const { properties = {}, required = [] } = root.definitions![name]!;
    const keys = Object.fromEntries(Object.entries(properties).sort(([a], [b]) => rankOf(a) - rankOf(b)));
    return { form: "struct", name, keys, required, short: choices.length > 1 ? (shortKeys[name] ?? required[0]) : undefined };
  }
  if (first.enum) return { form: "choice", options: first.enum };
  if (typeof first.additionalProperties === "object") return { form: "map", of: shapeOf(first.additionalProperties, root) };
  if (first.type === "boolean") return { form: "switch" };
  return { form: first.type && !types.includes("object") ? "text" : "any" };
}

const alternatives = (schema: Schema): Schema[] => schema.anyOf?.flatMap(alternatives) ?? [schema];

/** Returns the mapping that lies at the end of some keys, through any lists and names on the way. */
export function structAt(root: Schema, ...keys: string[]): Struct {
  let shape: Shape = { form: "struct", name: "", keys: root.properties!, required: [] };
  for (const key of keys) {
    shape = shapeOf((shape as Struct).keys[key]!, root);
    while ("of" in shape) shape = shape.of;
  }
  return shape as Struct;
}

/** Returns the keys of a connection of a type. Those that are set but not the type's are text, so that they can be cleared. */
export function connectionOf(root: Schema, type: string, set: string[]): Struct {
  const { properties, required = [] } = root.definitions![`${type}_connection`] ?? {};
  const foreign = Object.fromEntries(set.map((key) => [key, { type: "string" }]));
  const common = structAt(root, "connections");
  return { ...common, keys: { ...foreign, ...properties, ...common.keys }, required };
}

/** Returns the values to suggest for a key that also takes any text, such as a variable. */
export const suggestionsOf = (schema: Schema): string[] | undefined =>
  alternatives(schema)
    .map((choice) => (choice.type === "boolean" ? ["true", "false"] : choice.enum))
    .find(Boolean);

export const expand = (struct: Struct, value: unknown): Mapping => asMap(value, struct.short);
