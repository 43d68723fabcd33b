/** Every word of the page is in strings/. A translation is one more file there, named by its language. */

import english from "./strings/en.json";

export type Key = keyof typeof english;
type Values = Record<string, string | number>;
type Counted<Each = Key> = Each extends `${infer Stem}.other` ? Stem : never;

const files = import.meta.glob<Record<string, string>>("./strings/*.json", { eager: true, import: "default" });
const fileOf = (tag: string) => files[`./strings/${tag}.json`];

export const language = navigator.languages.flatMap((tag) => [tag, tag.split("-")[0]!]).find(fileOf) ?? "en";
export const direction = /^(ar|dv|fa|he|ps|ur|yi)\b/.test(language) ? "rtl" : "ltr";

const strings: Record<string, string | undefined> = { ...english, ...fileOf(language) };
// The reader's region decides how dates are written, if their language is the page's.
const locale = navigator.languages.find((tag) => tag.startsWith(language)) ?? language;

export function t(key: Key, values: Values = {}): string {
  return strings[key]!.replace(/\{(\w+)\}/g, (_, name: string) => values[name]?.toLocaleString(locale) ?? "");
}

export function isKey(name: string): name is Key {
  return name in english;
}

export function counted(stem: Counted, count: number, values: Values = {}): string {
  const key = `${stem}.${new Intl.PluralRules(language).select(count)}`;
  return t(strings[key] ? (key as Key) : `${stem}.other`, { ...values, count });
}

export function listed(items: string[]): string {
  return new Intl.ListFormat(locale).format(items);
}

export function dayName(day: string): string {
  return new Date(day).toLocaleDateString(locale, { weekday: "long", day: "numeric", month: "long", timeZone: "UTC" });
}

/** Of a day, or of a moment by the reader's own clock. */
export function fullDate(dayOrMoment: string): string {
  const zone = dayOrMoment.includes("T") ? {} : { timeZone: "UTC" };
  return new Date(dayOrMoment).toLocaleDateString(locale, { dateStyle: "long", ...zone });
}
