import { Button, Group, Modal, Stack, type ModalProps } from "@mantine/core";
import { lazy, Suspense, useLayoutEffect, useRef, useState, type ChangeEvent, type ReactNode } from "react";
import { refreshAll } from "@/api/live";
import { expectProblem, type Problem } from "@/api/problem";
import { restingOn, shownRevision } from "@/api/seen";
import { useCommon } from "@/i18n/common";
import { plainName } from "@/sentences/fields";
import { Callout } from "./Callout";
import { useProblemText } from "./Loaded";

const Changes = lazy(async () => ({ default: (await import("@/changes/Changes")).Changes }));

export function isAbout(problem: Problem | undefined, name: string): boolean {
  const plain = (field: string) => plainName(field.split(".").at(-1)!);
  return problem?.details.field !== undefined && plain(problem.details.field) === plain(name);
}

/** Name the values as the server names its fields. A `Problem` that `send` throws is shown, and nothing typed is lost. */
export function useForm<Values extends object>(
  initial: Values,
  send: (values: Values, reset: () => void) => Promise<unknown>,
) {
  const [values, setValues] = useState(initial);
  const [problem, setProblem] = useState<Problem>();
  const [isBusy, setBusy] = useState(false);
  const [mayBeDone, setMayBeDone] = useState(false);
  const seen = useRef(shownRevision());
  const explain = useProblemText();

  function set(changes: Partial<Values>) {
    seen.current ??= shownRevision();
    setValues((old) => ({ ...old, ...changes }));
    const { field, changed } = problem?.details ?? {};
    if (field ? Object.keys(changes).some((name) => isAbout(problem, name)) : !changed) setProblem(undefined);
  }
  const errorOf = (name: string) => (problem && isAbout(problem, name) ? explain(problem, true) : undefined);

  function reset() {
    setValues(initial);
    setProblem(undefined);
  }

  return {
    values,
    set,
    reset,
    problem,
    clearProblem: () => setProblem(undefined),
    isBusy,
    /** Since an answer was lost. It outlasts later refusals, which may be of doing the thing twice. */
    mayBeDone,
    errorOf,
    /** Props for any input with a `value`. */
    field: <Name extends keyof Values & string>(name: Name) => ({
      value: values[name],
      error: errorOf(name),
      onChange: (change: unknown) => {
        const value = (change as Partial<ChangeEvent<HTMLInputElement>> | null)?.currentTarget?.value ?? change;
        set({ [name]: value } as Partial<Values>);
      },
    }),
    /** Props for a checkbox or a switch. */
    toggle: (name: keyof Values & string) => ({
      checked: Boolean(values[name]),
      error: errorOf(name),
      onChange: (event: ChangeEvent<HTMLInputElement>) =>
        set({ [name]: event.currentTarget.checked } as Partial<Values>),
    }),
    async submit() {
      if (isBusy) return;
      setBusy(true);
      setProblem(undefined);
      try {
        await restingOn(seen.current, () => send(values, reset));
        seen.current = undefined;
        setMayBeDone(false);
        refreshAll();
      } catch (error) {
        const found = expectProblem(error);
        seen.current = found.details.changed?.revision ?? seen.current;
        if (found.details.mayBeDone) setMayBeDone(true);
        setProblem(found);
      } finally {
        setBusy(false);
      }
    },
  };
}

export type FormState<Values extends object> = ReturnType<typeof useForm<Values>>;
type AnyForm = Pick<FormState<object>, "problem" | "isBusy" | "mayBeDone" | "submit">;

interface FormProps {
  form: AnyForm;
  /** With it, the form ends in its submit button. */
  submitLabel?: string;
  cancelLabel?: string;
  danger?: boolean;
  /** What to say once an answer has been lost, if there is more to say than usual. */
  lostNote?: string;
  onCancel?: () => void;
  children?: ReactNode;
}

/** A problem goes beside its field, which takes the focus. One with no field on the screen goes above the buttons. */
export function Form({ form, submitLabel, cancelLabel, danger, lostNote, onCancel, children }: FormProps) {
  const t = useCommon();
  const explain = useProblemText();
  const element = useRef<HTMLFormElement>(null);
  const messages = useRef<HTMLDivElement>(null);
  const [placed, setPlaced] = useState<Problem>();
  const { problem } = form;
  const unplaced = problem && problem !== placed && !problem.details.mayBeDone;

  useLayoutEffect(() => {
    const field = problem?.details.field && element.current?.querySelector<HTMLElement>("[aria-invalid=true]");
    if (field) {
      field.focus();
      setPlaced(problem);
    } else if (problem && document.activeElement?.matches("body, [type=submit]")) {
      // The button loses the focus while it is busy, and Tab would then leave the dialog.
      messages.current?.focus();
    }
  }, [problem]);

  return (
    <form
      ref={element}
      onSubmit={(event) => {
        event.preventDefault();
        event.stopPropagation();
        void form.submit();
      }}
    >
      <Stack gap="md">
        {children}
        {(unplaced || form.mayBeDone) && (
          <Stack ref={messages} gap="md" tabIndex={0}>
            {unplaced && (
              <Callout tone="bad" role="alert">
                {explain(problem)} {problem.details.changed && t("saveAgain")}
                <Suspense>{problem.details.changed && <Changes {...problem.details.changed} />}</Suspense>
              </Callout>
            )}
            {form.mayBeDone && (
              <Callout tone="warn" role="alert">
                {lostNote ?? t("answerLost")}
              </Callout>
            )}
          </Stack>
        )}
        {submitLabel && (
          <Group justify="flex-end" gap="xs">
            {onCancel && (
              <Button variant="default" onClick={onCancel}>
                {cancelLabel ?? t("cancel")}
              </Button>
            )}
            <Button type="submit" color={danger ? "red.9" : undefined} loading={form.isBusy}>
              {submitLabel}
            </Button>
          </Group>
        )}
      </Stack>
    </form>
  );
}

interface DialogProps {
  title: string;
  onClose: () => void;
  size?: ModalProps["size"];
  children?: ReactNode;
}

/** Open for as long as it is rendered, so that each opening starts afresh. */
export function Dialog({ title, onClose, size, children }: DialogProps) {
  const t = useCommon();
  const [opener] = useState(document.activeElement);
  useLayoutEffect(
    () => () =>
      void setTimeout(() => document.activeElement === document.body && (opener as HTMLElement | null)?.focus()),
    [opener],
  );
  return (
    <Modal
      opened
      title={title}
      onClose={onClose}
      size={size}
      radius="lg"
      padding="lg"
      closeOnClickOutside={false}
      closeButtonProps={{ "aria-label": t("close") }}
      overlayProps={{ backgroundOpacity: 0.45 }}
      styles={{ title: { fontWeight: 620, fontSize: "1rem", lineHeight: 1.3, minWidth: 0, paddingRight: 8 } }}
    >
      {children}
    </Modal>
  );
}

/** The form's `send` closes it, once that has succeeded. */
export function FormDialog({ title, onClose, size, ...form }: DialogProps & Omit<FormProps, "onCancel">) {
  return (
    <Dialog title={title} onClose={onClose} size={size}>
      <Form onCancel={onClose} {...form} />
    </Dialog>
  );
}

interface ConfirmProps extends DialogProps, Pick<FormProps, "danger" | "cancelLabel"> {
  confirmLabel: string;
  onConfirm: () => Promise<unknown>;
}

/** Asks before something that cannot be taken back. It closes itself on success, and shows a failure. */
export function ConfirmDialog({ confirmLabel, onConfirm, ...dialog }: ConfirmProps) {
  const form = useForm({}, () => onConfirm().then(dialog.onClose));
  return <FormDialog form={form} submitLabel={confirmLabel} {...dialog} />;
}
