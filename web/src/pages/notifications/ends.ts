import { useLanguage } from "@/i18n";
import { arrayPath } from "@/jobs/arrays";
import { useJobTexts } from "@/jobs/texts";
import type { EndedBy } from "@/gql/graphql";
import type { Tone } from "@/ui/Pill";
import { useTexts } from "./texts";

const OUTCOMES = ["succeeded", "failed", "cancelled"] as const;

type JobEnd = {
  array?: undefined;
  state: "SUCCEEDED" | "FAILED" | "CANCELLED";
  cause: EndedBy | null;
  exitCode: number | null;
};
type ArrayEnd = { array: "ARRAY" | "SWEEP"; unmet: boolean } & Record<(typeof OUTCOMES)[number], number>;

/** The words of JOB_ENDED and JOB_FAILED, for one job or for a whole array or sweep. */
export function useEndWording() {
  const t = useTexts();
  const jobTexts = useJobTexts();
  const comma = useLanguage() === "en" ? ", " : "，";

  return (json: unknown, jobName: string, id: string, hasFailed: boolean) => {
    const data = json as JobEnd | ArrayEnd;
    const isGood = data.array ? data.cancelled === 0 : data.state === "SUCCEEDED";
    const tone: Tone = hasFailed ? "bad" : isGood ? "good" : "neutral";
    if (data.array) {
      const counts = OUTCOMES.filter((name) => data[name]).map((name) =>
        jobTexts(`count.${name}`, { count: data[name] }),
      );
      const body = [counts.join(comma), data.unmet && jobTexts("ended.UNMET")].filter(Boolean).join(" · ");
      return { title: t(`ended.${data.array}`, { jobName }), body, tone, to: arrayPath(id) };
    }
    const { state, cause, exitCode: code } = data;
    const exit = code ? jobTexts("exitCode", { code }) : "";
    const body = cause && cause !== "FINISHED" ? jobTexts(`ended.${cause}`) : exit;
    return { title: t(`ended.${cause === "UNMET" ? cause : state}`, { jobName }), body, tone, to: `/jobs/${id}` };
  };
}
