// A declaration is edited as the files have it. What the user does not touch keeps
// its form, such as a name in place of a mapping, so the server leaves its lines alone.

export type Scalar = string | number | boolean;
export type Value = Scalar | null | Value[] | Mapping;
export interface Mapping {
  [key: string]: Value | undefined;
}

export const isMap = (value: unknown): value is Mapping => typeof value === "object" && value !== null && !Array.isArray(value);

export const isScalar = (value: unknown): value is Scalar => value !== undefined && typeof value !== "object";

export const textOf = (value: unknown) => (isScalar(value) ? String(value) : "");

/** Reads a mapping, for which a scalar may stand as the value of its short key. */
export const asMap = (value: unknown, short?: string): Mapping =>
  isMap(value) ? value : short && isScalar(value) ? { [short]: value } : {};

/** Reads a list, for which a single item may stand. */
export const asList = (value: Value | undefined): Value[] => (Array.isArray(value) ? value : value == null ? [] : [value]);

export const asTexts = (value: Value | undefined) => asList(value).map(textOf);

/** Returns the short form of a mapping that has only its short key. */
export const shortened = (map: Mapping, short?: string): Value => (short && Object.keys(map).join() === short ? map[short]! : map);

const isBlank = (value: Value | undefined) =>
  value == null || value === "" || (typeof value === "object" && Object.keys(value).length === 0);

/** The order in which the manual writes keys. */
const order =
  `id name renamed_from description when run table connection container object input join union type condition using url path from user
  password source target access load_type write persist key delta freshness schedule alerts parameters cron every on_change
  after after_any after_error after_end time_zone notify api purge_deleted delete_rows merge optimize to subject body filter select group_by aggregate
  deduplicate order_by python * objects exclude_objects sql sql_file steps checks tasks`.split(/\s+/);

export const rankOf = (key: string) => order.indexOf(order.includes(key) ? key : "*");

/** Sets a key, a new one in its usual place, or takes it out if its value is blank. */
export function put(map: Mapping, key: string, value: Value | undefined, keepBlank = false): Mapping {
  const entries = Object.entries(map);
  if (value === undefined || (isBlank(value) && !keepBlank)) return Object.fromEntries(entries.filter(([other]) => other !== key));
  if (Object.hasOwn(map, key)) return { ...map, [key]: value };
  const after = entries.findLastIndex(([other]) => rankOf(other) <= rankOf(key));
  return Object.fromEntries(entries.toSpliced(after + 1, 0, [key, value]));
}

export const renameKey = (map: Mapping, from: string, to: string): Mapping =>
  Object.fromEntries(Object.entries(map).map(([key, value]) => [key === from ? to : key, value]));

/** Returns a name like the wanted one that none of the others has. */
export function unique(wanted: string, others: string[]) {
  const taken = new Set(others.map((name) => name.toLowerCase()));
  let name = wanted;
  for (let n = 2; taken.has(name.toLowerCase()); n++) name = `${wanted}_${n}`;
  return name;
}

/** Returns typed code as the files keep it: several lines end in a line break. */
export const asCode = (text: string) => (text.trim().includes("\n") ? text.trim() + "\n" : text.trim());
