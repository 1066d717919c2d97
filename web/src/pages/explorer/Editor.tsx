import { autocompletion, closeBrackets } from "@codemirror/autocomplete";
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { EditorView, keymap } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { graphql, updateSchema } from "cm6-graphql";
import { minimalSetup } from "codemirror";
import type { GraphQLSchema } from "graphql";
import { useEffect, useEffectEvent, useRef, type RefObject } from "react";
import classes from "./explorer.module.css";

const COLOURS = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--special)" },
  { tag: tags.propertyName, color: "var(--info)" },
  { tag: [tags.string, tags.number, tags.bool, tags.atom], color: "var(--good)" },
  { tag: [tags.variableName, tags.attributeName], color: "var(--warn)" },
  { tag: tags.comment, color: "var(--mantine-color-dimmed)" },
]);

interface EditorProps {
  label: string;
  initial: string;
  schema?: GraphQLSchema;
  viewRef: RefObject<EditorView | null>;
  onChange: (text: string) => void;
  onRun: () => void;
}

/** CodeMirror, with completion and checking against the server's own schema. */
export function Editor({ label, initial, schema, viewRef, onChange, onRun }: EditorProps) {
  const parent = useRef<HTMLDivElement>(null);
  const run = useEffectEvent(onRun);
  const report = useEffectEvent(onChange);

  useEffect(() => {
    const runKey = {
      key: "Mod-Enter",
      run: () => {
        run();
        return true;
      },
    };
    const view = new EditorView({
      parent: parent.current!,
      doc: initial,
      extensions: [
        keymap.of([runKey]),
        minimalSetup,
        autocompletion(),
        closeBrackets(),
        graphql(),
        syntaxHighlighting(COLOURS),
        EditorView.lineWrapping,
        EditorView.updateListener.of(({ docChanged, state }) => docChanged && report(state.doc.toString())),
      ],
    });
    viewRef.current = view;
    return () => view.destroy();
  }, [initial, viewRef]);

  useEffect(() => updateSchema(viewRef.current!, schema), [schema, viewRef]);
  useEffect(() => viewRef.current!.contentDOM.setAttribute("aria-label", label), [label, viewRef]);

  return <div ref={parent} className={classes.editor} />;
}
