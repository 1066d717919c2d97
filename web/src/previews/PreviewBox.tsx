import { Text } from "@mantine/core";
import type { ReactNode } from "react";
import classes from "./previews.module.css";

/** What a form would do, set apart from its fields. */
export function PreviewBox({ title, isBusy, children }: { title: string; isBusy?: boolean; children: ReactNode }) {
  return (
    <section className={classes.preview} aria-label={title} aria-busy={isBusy}>
      <Text size="sm" fw={620}>
        {title}
      </Text>
      {children}
    </section>
  );
}
