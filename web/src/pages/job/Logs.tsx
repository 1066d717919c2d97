import { Button } from "@mantine/core";
import { IconDownload } from "@tabler/icons-react";
import { useEffect, useLayoutEffect, useRef, useState } from "react";
import { follow } from "@/api/client";
import { download } from "@/api/files";
import { graphql } from "@/gql";
import { Panel } from "@/ui/Page";
import { useAction } from "@/ui/toast";
import classes from "./job.module.css";
import { useTexts } from "./texts";

const JobLogs = graphql(`
  subscription JobLogs($id: ID!) {
    jobLogs(id: $id, tail: 1000)
  }
`);

const MOST_CHARACTERS = 200_000;
const DRAW_EVERY_MS = 200;
// oxlint-disable-next-line no-control-regex
const TERMINAL_CODES = /\u001b\[[0-9;?]*[A-Za-z]/g;

const NOTHING = { text: "", overwritten: 0 };

/** As a terminal would leave it: without colour codes, and with only the last state of a progress bar. */
function extended({ text, overwritten }: typeof NOTHING, more: string) {
  const unfinished = text.lastIndexOf("\n") + 1;
  const lines = (text.slice(unfinished) + more).replace(TERMINAL_CODES, "").split("\n");
  const states = lines.map((line) => line.split("\r").filter(Boolean));
  const seen = states.map((each) => each.at(-1) ?? "").join("\n") + (more.endsWith("\r") ? "\r" : "");
  return {
    text: (text.slice(0, unfinished) + seen).slice(-MOST_CHARACTERS),
    overwritten: states.reduce((sum, each) => sum + Math.max(0, each.length - 1), overwritten),
  };
}

function useOutput(id: string) {
  const [shown, setShown] = useState(NOTHING);
  useEffect(() => {
    let output = NOTHING;
    let timer: number | undefined;
    const stop = follow(JobLogs, {
      // Each subscription begins with the last lines again.
      variables: () => {
        output = NOTHING;
        return { id };
      },
      onData: ({ jobLogs }) => {
        output = extended(output, jobLogs);
        timer ??= setTimeout(() => {
          timer = undefined;
          if (output.text) setShown(output);
        }, DRAW_EVERY_MS);
      },
    });
    return () => {
      stop();
      clearTimeout(timer);
    };
  }, [id]);
  return shown;
}

export function Logs({ id, path, isFinished }: { id: string; path: string; isFinished: boolean }) {
  const t = useTexts();
  const { act, isBusy } = useAction();
  const { text: output, overwritten } = useOutput(id);
  const screen = useRef<HTMLPreElement>(null);
  const isAtEnd = useRef(true);

  // It follows the output, unless the reader has scrolled up.
  useLayoutEffect(() => {
    if (isAtEnd.current) screen.current?.scrollTo(0, screen.current.scrollHeight);
  }, [output]);

  const save = output && (
    <Button
      size="compact-sm"
      variant="subtle"
      leftSection={<IconDownload size={14} aria-hidden />}
      loading={isBusy}
      onClick={() => act(() => download(path))}
    >
      {t("download")}
    </Button>
  );
  return (
    <Panel
      title={t("logs")}
      description={output && `${t("latestOutput")} ${overwritten ? t("overwritten", { count: overwritten }) : ""}`}
      actions={save}
    >
      <pre
        ref={screen}
        className={classes.logs}
        role="log"
        aria-live="off"
        aria-label={t("logs")}
        tabIndex={0}
        onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
          isAtEnd.current = scrollHeight - scrollTop - clientHeight < 24;
        }}
      >
        {output || <i>{t(isFinished ? "noOutputEver" : "noOutput")}</i>}
      </pre>
    </Panel>
  );
}
