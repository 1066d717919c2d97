import { Stack } from "@mantine/core";
import { useMediaQuery } from "@mantine/hooks";
import type { ReactNode } from "react";
import classes from "./ui.module.css";

/** Whether the narrow column is beside the wide one. */
export function useHasSide(): boolean {
  return useMediaQuery("(width >= 75em)", true, { getInitialValueInEffect: false });
}

/** Panels in a wide column, with a narrow one beside it or, on a small screen, below. */
export function Columns({ side, children }: { side: ReactNode; children: ReactNode }) {
  return (
    <div className={classes.columns}>
      <Stack gap="md">{children}</Stack>
      <Stack gap="md">{side}</Stack>
    </div>
  );
}
