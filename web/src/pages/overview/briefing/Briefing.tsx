import { Skeleton } from "@mantine/core";
import { IconAlertTriangle, IconCircleCheck, IconInfoCircle } from "@tabler/icons-react";
import { Link } from "react-router";
import { useSession } from "@/api/session";
import { useCommon } from "@/i18n/common";
import { useProblemText } from "@/ui/Loaded";
import { Panel } from "@/ui/Page";
import { present, rankOf, urgencyOf, type Answer, type Concern } from "./answer";
import classes from "./briefing.module.css";
import { useTexts } from "./texts";
import { useCloseAnswer } from "./useCloseAnswer";
import { useJobsAnswer } from "./useJobsAnswer";
import { useMeansAnswer } from "./useMeansAnswer";
import { useNeedsAnswer } from "./useNeedsAnswer";

const MOST_SHOWN = 4;

/** The first question of each role that the person has, and its answer. The most pressing comes first. */
export function Briefing({ isOwner }: { isOwner: boolean }) {
  const common = useCommon();
  const { me } = useSession();
  const answers = present([
    useNeedsAnswer(),
    useCloseAnswer(),
    useMeansAnswer(isOwner),
    useJobsAnswer(me.role === "OPERATOR" && !isOwner),
  ]);
  if (answers.length === 0) return null;
  // All at once, so that no link moves from under the pointer as the others arrive.
  if (answers.some(({ isLoading }) => isLoading)) {
    return <Skeleton height={52} role="progressbar" aria-label={common("loading")} aria-busy />;
  }
  return (
    <Panel flush>
      {answers
        .toSorted((a, b) => urgencyOf(a) - urgencyOf(b))
        .map((answer) => (
          <AnswerRow key={answer.question} {...answer} />
        ))}
    </Panel>
  );
}

function AnswerRow({ question, concerns, allWell, facts = [], problem }: Answer) {
  const t = useTexts();
  const explain = useProblemText();
  const title = t(`question.${question}`);
  const sorted = concerns.toSorted((a, b) => rankOf(a) - rankOf(b));
  // A line that hides one line saves nothing.
  const hidden = sorted.length > MOST_SHOWN + 1 ? sorted.splice(MOST_SHOWN) : [];
  const isWell = concerns.length === 0 && !problem;
  return (
    <section className={classes.answer} aria-label={title}>
      <h2>{title}</h2>
      <div>
        {sorted.map(concernLine)}
        {hidden.length > 0 && (
          <details>
            <summary>{t("more", { count: hidden.length })}</summary>
            {hidden.map(concernLine)}
          </details>
        )}
        {problem && (
          <p data-tone="bad">
            <IconAlertTriangle size={17} aria-hidden />
            {t("unknown", { why: explain(problem) })}
          </p>
        )}
        {(isWell || facts.length > 0) && (
          <p data-tone="good" className={isWell ? undefined : classes.aside}>
            {isWell && <IconCircleCheck size={17} aria-hidden />}
            {isWell && <strong>{allWell} </strong>}
            {facts.map(({ text, to }) => (
              <span key={text}>
                <Link to={to}>{text}</Link>{" "}
              </span>
            ))}
          </p>
        )}
      </div>
    </section>
  );
}

function concernLine({ tone, text, to }: Concern) {
  const Picture = tone === "info" ? IconInfoCircle : IconAlertTriangle;
  return (
    <p key={to + text} data-tone={tone}>
      <Picture size={17} aria-hidden />
      <Link to={to}>{text}</Link>
    </p>
  );
}
