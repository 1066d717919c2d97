import type { EditorView } from "@codemirror/view";
import { Button, Stack, Textarea } from "@mantine/core";
import { IconPlayerPlay, IconPlayerStop } from "@tabler/icons-react";
import {
  buildClientSchema,
  getIntrospectionQuery,
  Kind,
  parse,
  print,
  separateOperations,
  type IntrospectionQuery,
} from "graphql";
import { useEffect, useMemo, useRef, useState } from "react";
import { client, type Operation } from "@/api/client";
import { useLiveQuery } from "@/api/live";
import { Columns } from "@/ui/Columns";
import { useDraft, useKeeping } from "@/ui/drafts";
import { Loaded } from "@/ui/Loaded";
import { Page, Panel } from "@/ui/Page";
import { Editor } from "./Editor";
import classes from "./explorer.module.css";
import { Reference } from "./Reference";
import { useTexts } from "./texts";

const Introspection = getIntrospectionQuery() as unknown as Operation<IntrospectionQuery, Record<string, never>>;
const EVENTS_KEPT = 100;

const EXAMPLE = `query Waiting {
  jobs(filter: { states: [QUEUED] }, first: 5) {
    totalCount
    nodes { id name gateReasons { code message } }
  }
}

subscription Watch {
  jobUpdates { id name state }
}
`;

/** The operation on the cursor's line, or the only one, with the fragments that it uses. Throws on bad syntax. */
function operationAt(text: string, position: number) {
  const { definitions } = parse(text);
  const operations = definitions.filter((each) => each.kind === Kind.OPERATION_DEFINITION);
  const fragments = definitions.filter((each) => each.kind === Kind.FRAGMENT_DEFINITION);
  const cursor = Math.min(position, text.trimEnd().length);
  const gap = ({ loc }: (typeof operations)[number]) =>
    cursor < loc!.start ? text.slice(cursor, loc!.start) : text.slice(loc!.end, cursor);
  const onItsLine = operations.filter((each) => !gap(each).includes("\n"));
  const [chosen] = operations.length === 1 ? operations : onItsLine.toSorted((a, b) => gap(a).length - gap(b).length);
  if (!chosen) return undefined;
  const [alone] = Object.values(separateOperations({ kind: Kind.DOCUMENT, definitions: [chosen, ...fragments] }));
  return { kind: chosen.operation, text: print(alone!) };
}

export default function ExplorerPage() {
  const t = useTexts();
  const introspection = useLiveQuery(Introspection, {}, []);
  const schema = useMemo(() => introspection.data && buildClientSchema(introspection.data), [introspection.data]);
  const view = useRef<EditorView>(null);
  const running = useRef<{ unsubscribe: () => void }>(null);
  const draft = useDraft<{ text: string; variables: string }>("explorer");
  const [text, setText] = useState(draft.kept?.text ?? EXAMPLE);
  const [variables, setVariables] = useState(draft.kept?.variables ?? "");
  useKeeping(draft, { text, variables });
  const [answers, setAnswers] = useState<string[]>();
  const [isFollowing, setFollowing] = useState(false);

  useEffect(() => () => running.current?.unsubscribe(), []);

  function stop() {
    running.current?.unsubscribe();
    setFollowing(false);
  }
  function run() {
    stop();
    const { doc, selection } = view.current!.state;
    let operation, values;
    try {
      operation = operationAt(doc.toString(), selection.main.head);
      values = JSON.parse(variables.trim() || "{}");
    } catch (error) {
      return setAnswers([String(error)]);
    }
    if (!operation) return setAnswers([t("noOperation")]);
    setAnswers([]);
    const isSubscription = operation.kind === "subscription";
    setFollowing(isSubscription);
    const send = client[operation.kind].bind(client) as typeof client.query;
    running.current = send(operation.text, values).subscribe(({ data, error, hasNext }) => {
      if (!hasNext) setFollowing(false);
      if (isSubscription && !hasNext && !error) return;
      const errors = error && (error.graphQLErrors.length > 0 ? error.graphQLErrors : [{ message: error.message }]);
      if (data || errors)
        setAnswers((old = []) => [JSON.stringify({ data, errors }, null, 2), ...old].slice(0, EVENTS_KEPT));
    });
  }

  const Picture = isFollowing ? IconPlayerStop : IconPlayerPlay;
  const button = (
    <Button size="xs" leftSection={<Picture size={14} aria-hidden />} onClick={isFollowing ? stop : run}>
      {t(isFollowing ? "stop" : "run")}
    </Button>
  );
  const reference = (
    <Panel title={t("schema")}>
      <Loaded query={introspection}>{() => <Reference schema={schema!} />}</Loaded>
    </Panel>
  );
  return (
    <Page title={t("title")} description={t("description")}>
      <Columns side={reference}>
        <Panel title={t("operation")} description={t("keys")} actions={button}>
          <Stack gap="sm">
            <Editor
              label={t("operation")}
              initial={draft.kept?.text ?? EXAMPLE}
              schema={schema}
              viewRef={view}
              onChange={setText}
              onRun={run}
            />
            <Textarea
              label={t("variables")}
              placeholder="{}"
              spellCheck={false}
              resize="vertical"
              value={variables}
              onChange={(event) => setVariables(event.currentTarget.value)}
            />
          </Stack>
        </Panel>
        <Panel title={t("result")}>
          <pre className={classes.result} tabIndex={0} role="log" aria-label={t("result")}>
            {answers ? answers.join("\n\n") || t("waiting") : t("noResult")}
          </pre>
        </Panel>
      </Columns>
    </Page>
  );
}
