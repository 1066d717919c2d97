import { useCallback, useSyncExternalStore } from "react";
import { useLanguage, type Language } from "@/i18n";
import type { CATALOGUE } from "./catalogue";
import { fieldName } from "./fields";

// Most visits meet no sentence of the server's, so the catalogue is fetched for the first.
let catalogue: typeof CATALOGUE | undefined;
const readers = new Set<() => void>();

async function fetchCatalogue() {
  catalogue = (await import("./catalogue").catch(() => undefined))?.CATALOGUE;
  for (const tell of readers) tell();
}

function subscribe(tell: () => void) {
  readers.add(tell);
  return () => void readers.delete(tell);
}

const QUOTED = /(?<!\S)(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")(?!\w)/g;
const HIDDEN = /\ue000(\d+)\ue001/g;
const BETWEEN_SENTENCES = /(?<=[.?]) (?=[A-Z`])/;
const PLACES = /^(?:(?:line \d+|[\w.[\]@/\ue000\ue001-]+|(?:\w+|prices of) \ue000\d+\ue001): )+/;
const isField = (place: string) => !place.includes(" ");

function lookUp(text: string, language: Language): string {
  const entry = catalogue?.find(({ pattern }) => pattern.test(text));
  const values = entry?.pattern.exec(text)?.slice(1) ?? [];
  const said = entry?.said[language]?.replace(/\{([*,]?)(\d)\}/g, (_, how: string, index: number) => {
    const value = values[index]!;
    if (how === "*") return lookUp(value, language);
    return how ? value.replace(/[^, ][^,]*/g, (name) => fieldName(name, language)) : value;
  });
  return said ?? text;
}

function reword(message: string, language: Language, isBesideField: boolean): string {
  // What people wrote is quoted, and is put aside so that it is never taken for the server's words.
  const quotes: string[] = [];
  const text = message.replace(QUOTED, (quote) => `\ue000${quotes.push(quote) - 1}\ue001`);
  const lead = PLACES.exec(text)?.[0] ?? "";
  let places = lead.split(": ").slice(0, -1);
  // In a file, keys and columns are the reader's own words. In a form they are the API's.
  if (!lead.startsWith("line ")) {
    const field = places.findLast(isField);
    const subjects = places.filter((place) => !isField(place));
    places = isBesideField ? [] : [...subjects, ...(field ? [fieldName(field, language)] : [])];
  }
  const [colon, space] = language === "en" ? [": ", " "] : ["：", ""];
  const sentences = text.slice(lead.length).split(BETWEEN_SENTENCES);
  return [
    ...places.map((place) => (isField(place) ? place : lookUp(place, language))),
    sentences.map((sentence) => lookUp(sentence, language)).join(space),
  ]
    .join(colon)
    .replace(/^[a-z]+\b(?![_:.-])/, (word) => (lead ? word[0]!.toUpperCase() + word.slice(1) : word))
    .replace(HIDDEN, (hidden, index: number) => quotes[index] ?? hidden);
}

/** Puts a sentence of the server's into the reader's language. One that it does not know stays as it is. */
export function useSentence() {
  const language = useLanguage();
  const isFetched = useSyncExternalStore(subscribe, () => catalogue !== undefined);
  return useCallback(
    (message: string, isBesideField = false) => {
      if (!isFetched) void fetchCatalogue();
      return reword(message, language, isBesideField);
    },
    [language, isFetched],
  );
}
