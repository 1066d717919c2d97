import i18next from "i18next";
import { useCallback } from "react";
import { initReactI18next, useTranslation } from "react-i18next";

export const LANGUAGES = { en: "English", "zh-CN": "简体中文" } as const;
export type Language = keyof typeof LANGUAGES;

/** English, then Simplified Chinese. English that depends on `count` gives its singular and its plural. */
type Text = readonly [english: string | readonly [one: string, other: string], chinese: string];
export type Translate<Key> = (key: Key, values?: Record<string, unknown>) => string;

const STORAGE_KEY = "allotment-language";

i18next.on("languageChanged", (language) => (document.documentElement.lang = language));
void i18next.use(initReactI18next).init({
  lng: (localStorage.getItem(STORAGE_KEY) ?? navigator.language).startsWith("zh") ? "zh-CN" : "en",
  fallbackLng: "en",
  resources: {},
  initAsync: false,
  keySeparator: false,
  nsSeparator: false,
  // React escapes what it shows.
  interpolation: { escapeValue: false },
  missingInterpolationHandler: (text: string) => console.error(`A value is missing for: ${text}`),
});

export function setLanguage(language: Language) {
  localStorage.setItem(STORAGE_KEY, language);
  void i18next.changeLanguage(language);
}

export function useLanguage(): Language {
  return useTranslation().i18n.language as Language;
}

/** Registers one feature's texts, which load with its code, and returns the hook that translates them. */
export function defineTexts<Key extends string>(namespace: string, texts: Record<Key, Text>): () => Translate<Key> {
  const english: Record<string, string> = {};
  const chinese: Record<string, string> = {};
  for (const [key, [en, zh]] of Object.entries<Text>(texts)) {
    Object.assign(english, typeof en === "string" ? { [key]: en } : { [`${key}_one`]: en[0], [key]: en[1] });
    chinese[key] = zh;
  }
  i18next.addResourceBundle("en", namespace, english).addResourceBundle("zh-CN", namespace, chinese);

  return function useTexts() {
    const { t } = useTranslation(namespace);
    return useCallback((key, values = {}) => t(key as string, { count: values.count as number, replace: values }), [t]);
  };
}
