import { createTheme, type CSSVariablesResolver } from "@mantine/core";

const CJK = '"PingFang SC", "Microsoft YaHei", "Noto Sans CJK SC"';

export const theme = createTheme({
  primaryColor: "leaf",
  primaryShade: 8,
  // prettier-ignore
  colors: {
    leaf: ["#edf9f3", "#d7f1e4", "#b0e4cb", "#82d5b0", "#57c799", "#35b382", "#219a6d", "#17835c", "#11714f", "#0b593e"],
    gray: ["#f7f8f7", "#f0f2f0", "#e5e8e5", "#dadedb", "#c6ccc8", "#a3aca7", "#66716b", "#4a544f", "#333b37", "#1c2320"],
    dark: ["#e2e8e4", "#bcc6c0", "#9aa69f", "#6b7771", "#36403b", "#29322e", "#1f2724", "#181f1c", "#121816", "#0d1210"],
  },
  black: "#17201c",
  fontFamily: `Geist, system-ui, ${CJK}, sans-serif`,
  fontFamilyMonospace: `ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", ${CJK}, monospace`,
  fontSizes: { xs: "0.75rem", sm: "0.84375rem", md: "0.875rem", lg: "1rem", xl: "1.25rem" },
  headings: {
    fontWeight: "620",
    sizes: { h1: { fontSize: "1.5rem" }, h2: { fontSize: "0.9375rem" }, h3: { fontSize: "0.875rem" } },
  },
  defaultRadius: "md",
  cursorType: "pointer",
  respectReducedMotion: true,
  components: {
    Tooltip: { defaultProps: { withArrow: true, multiline: true, maw: 320, events: { hover: true, focus: true } } },
    SegmentedControl: { defaultProps: { withItemsBorders: false } },
    NumberInput: { defaultProps: { hideControls: true } },
    InputWrapper: { defaultProps: { inputWrapperOrder: ["label", "input", "error", "description"] } },
  },
});

/** Mantine's own greys and reds fall short of WCAG's contrast for small text. */
export const cssVariables: CSSVariablesResolver = () => ({
  variables: { "--mantine-color-error": "var(--bad)" },
  light: {
    "--mantine-color-dimmed": "#5c6761",
    "--mantine-color-placeholder": "#6b7670",
    "--mantine-color-error": "var(--bad)",
  },
  dark: {
    "--mantine-color-leaf-light-color": "var(--good)",
    "--mantine-color-dimmed": "#9aa69f",
    "--mantine-color-placeholder": "#8a968f",
    "--mantine-color-error": "var(--bad)",
  },
});
