import { Textarea, type TextareaProps } from "@mantine/core";
import { useMemo, useRef } from "react";
import classes from "./ui.module.css";

/** A text area with line numbers, for a file whose errors name their line. */
export function CodeInput(props: TextareaProps & { value: string }) {
  const gutter = useRef<HTMLPreElement>(null);
  const lines = props.value.split("\n").length;
  const numbers = useMemo(() => Array.from({ length: lines }, (_, index) => index + 1).join("\n"), [lines]);
  return (
    <Textarea
      required
      wrap="off"
      resize="vertical"
      spellCheck={false}
      classNames={{ input: classes.code, section: classes.gutter }}
      leftSection={
        <pre ref={gutter} aria-hidden>
          {numbers}
        </pre>
      }
      leftSectionWidth={8 * String(lines).length + 24}
      leftSectionPointerEvents="none"
      onScroll={({ currentTarget }) => (gutter.current!.style.translate = `0 ${-currentTarget.scrollTop}px`)}
      {...props}
    />
  );
}
