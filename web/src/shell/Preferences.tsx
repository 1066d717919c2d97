import { ActionIcon, Menu, useComputedColorScheme, useMantineColorScheme } from "@mantine/core";
import { IconCheck, IconLanguage, IconMoon, IconSun } from "@tabler/icons-react";
import { LANGUAGES, setLanguage, useLanguage, type Language } from "@/i18n";
import { useTexts } from "./texts";

export const HEADER_BUTTON = { variant: "subtle", color: "gray", size: "lg", c: "dimmed" } as const;

/** The language and theme switches. Both choices are kept in this browser. */
export function Preferences() {
  const t = useTexts();
  const current = useLanguage();
  const { setColorScheme } = useMantineColorScheme();
  const isDark = useComputedColorScheme("light", { getInitialValueInEffect: false }) === "dark";
  return (
    <>
      <Menu position="bottom-end" shadow="md" width={160} withInitialFocusPlaceholder={false}>
        <Menu.Target>
          <ActionIcon {...HEADER_BUTTON} aria-label={t("language")}>
            <IconLanguage size={19} stroke={1.7} />
          </ActionIcon>
        </Menu.Target>
        <Menu.Dropdown>
          {(Object.keys(LANGUAGES) as Language[]).map((language) => (
            <Menu.Item
              key={language}
              lang={language}
              rightSection={language === current && <IconCheck size={15} aria-hidden />}
              onClick={() => setLanguage(language)}
            >
              {LANGUAGES[language]}
            </Menu.Item>
          ))}
        </Menu.Dropdown>
      </Menu>
      <ActionIcon
        {...HEADER_BUTTON}
        aria-label={t(isDark ? "toLight" : "toDark")}
        onClick={() => setColorScheme(isDark ? "light" : "dark")}
      >
        {isDark ? <IconSun size={19} stroke={1.7} /> : <IconMoon size={19} stroke={1.7} />}
      </ActionIcon>
    </>
  );
}
