import { Box, Button, Divider, Group, Stack, Text, TextInput, Title } from "@mantine/core";
import { useDocumentTitle } from "@mantine/hooks";
import { useEffect, useRef, useState } from "react";
import { Navigate, useLocation, useNavigate } from "react-router";
import { callAuth, type AuthOptions } from "@/api/auth";
import { expectProblem, Problem } from "@/api/problem";
import { PALETTE } from "@/format/colours";
import { Brand } from "@/shell/Navigation";
import { Preferences } from "@/shell/Preferences";
import { Callout } from "@/ui/Callout";
import { Form, useForm } from "@/ui/Form";
import { Loading, useProblemText } from "@/ui/Loaded";
import classes from "./sign-in.module.css";
import { useTexts } from "./texts";

/** Only a path of this console, so that a link cannot send someone elsewhere after they sign in. */
function localPath(next: string | null): string {
  return next && /^\/(?![/\\])[^\s]*$/.test(next) ? next : "/";
}

export default function SignInPage() {
  const t = useTexts();
  const explain = useProblemText();
  const navigate = useNavigate();
  const { search, hash } = useLocation();
  const params = new URLSearchParams(search);
  const next = localPath(params.get("next"));
  const link = new URLSearchParams(hash.slice(1)).get("link");
  const [options, setOptions] = useState<AuthOptions>();
  const [problem, setProblem] = useState<Problem>();
  const spentLink = useRef<string>(null);
  useDocumentTitle(`${t("title")} · Allotment`);

  useEffect(() => {
    callAuth<AuthOptions>("options").then(setOptions, (error) => setProblem(expectProblem(error)));
  }, []);

  useEffect(() => {
    if (!link || spentLink.current === link) return;
    spentLink.current = link;
    callAuth("link", { link }).then(
      () => navigate(next, { replace: true }),
      (error) => {
        setProblem(expectProblem(error));
        void navigate({ search }, { replace: true });
      },
    );
  }, [link, navigate, next, search]);

  /** The server lists its refusals by code, which gives each its translation. */
  function translate(message: string) {
    const code = Object.keys(options?.errors ?? {}).find((each) => options?.errors[each] === message);
    return code ? t(code as Parameters<typeof t>[0]) : message;
  }

  const form = useForm({ username: "", password: "" }, async (values) => {
    try {
      await callAuth("password", values);
    } catch (error) {
      const { message, details } = expectProblem(error);
      throw new Problem(translate(message), details);
    }
    await navigate(next, { replace: true });
  });

  const named = Object.entries(options?.errors ?? {}).find(([code]) => code === params.get("error"))?.[1];
  const refusal = problem?.details.code === "NETWORK" ? explain(problem) : (problem?.message ?? named);

  // Someone who is signed in and opens their link again needs no other.
  const isSpentLink = problem && problem.message === options?.errors.LINK_INVALID;
  if (options?.signedIn && !link && (!refusal || isSpentLink)) return <Navigate to={next} replace />;
  return (
    <div className={classes.page}>
      <Box component="aside" className={classes.poster} visibleFrom="md">
        <Plots />
        <div>
          <Text fz="1.75rem" fw={620} lh={1.25} lts="-0.02em" c="white">
            {t("tagline")}
          </Text>
          <Text size="lg" mt="xs">
            {t("pitch")}
          </Text>
        </div>
      </Box>
      <main className={classes.side}>
        <Group justify="space-between">
          <Brand />
          <Group gap={4}>
            <Preferences />
          </Group>
        </Group>
        <Stack className={classes.form} gap="md">
          <Title order={1}>{t("title")}</Title>
          {refusal && (
            <Callout tone="bad" role="alert">
              {translate(refusal)}
            </Callout>
          )}
          {link ? (
            <Loading />
          ) : (
            <>
              {options?.sso && (
                <>
                  <Button component="a" size="md" href={`/auth/sso?${new URLSearchParams({ next })}`}>
                    {t("sso", options.sso)}
                  </Button>
                  <Divider label={t("or")} />
                </>
              )}
              <Form form={form}>
                <TextInput
                  size="md"
                  label={t("username")}
                  autoComplete="username"
                  autoCapitalize="none"
                  required
                  withAsterisk={false}
                  {...form.field("username")}
                />
                <TextInput
                  size="md"
                  type="password"
                  label={t("password")}
                  autoComplete="current-password"
                  required
                  withAsterisk={false}
                  {...form.field("password")}
                />
                <Button type="submit" size="md" variant={options?.sso ? "default" : "filled"} loading={form.isBusy}>
                  {t("title")}
                </Button>
              </Form>
              <Text size="sm" c="dimmed">
                {t("noPassword")}
              </Text>
            </>
          )}
        </Stack>
      </main>
    </div>
  );
}

/** A digit is a team, a letter the same team borrowing, and a dot a free GPU. */
const PLOTS = ["0000000011112222", "00000000111122cc", "33335555..aa2222", "3333555544444444", "dd..5555444444.."];

function Plots() {
  return (
    <div className={classes.plots} aria-hidden>
      {[...PLOTS.join("")].map((gpu, index) => {
        const isBorrowed = gpu >= "a";
        const backgroundColor = PALETTE[isBorrowed ? gpu.charCodeAt(0) - "a".charCodeAt(0) : Number(gpu)];
        return <span key={index} className={isBorrowed ? "borrowed" : undefined} style={{ backgroundColor }} />;
      })}
    </div>
  );
}
