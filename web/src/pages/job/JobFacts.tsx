import { Anchor, Group, Stack, Text } from "@mantine/core";
import { Link } from "react-router";
import { useFormat } from "@/format";
import type { JobDetailFragment } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { quoteCommand } from "@/jobs/commandLine";
import { Dependencies } from "@/jobs/Dependencies";
import { OverlookedGates } from "@/jobs/Gates";
import { NotApplied } from "@/jobs/NotApplied";
import { secondsRun } from "@/jobs/row";
import { useJobTexts } from "@/jobs/texts";
import { Copyable } from "@/ui/Copyable";
import { Facts } from "@/ui/Figures";
import { Panel } from "@/ui/Page";
import { Time, useNow } from "@/ui/Time";
import { Resuming } from "./Resuming";
import { useTexts } from "./texts";

export function JobFacts({ job }: { job: JobDetailFragment }) {
  const t = useTexts();
  const jobTexts = useJobTexts();
  const common = useCommon();
  const format = useFormat();
  const now = useNow(1_000);
  const { launch } = job;
  const perHour = (micros: string) => common("perHour", { amount: format.price(micros) });
  // The prices that its cost is made of. Only a job that has yet to run has none, and is shown today's.
  const prices = job.pricedTime.map(({ pricePerHour, seconds }, _, all) =>
    all.length > 1
      ? t("priceFor", { price: perHour(pricePerHour), time: format.duration(seconds) })
      : perHour(pricePerHour),
  );
  if (prices.length === 0 && job.pricePerHour && !job.endedAt) prices.push(perHour(job.pricePerHour));
  // What it was last given or, until then, what it asks for.
  const sizeIn = (name: "cpus" | "memoryGb") => {
    const given = job.attempts.at(-1)?.shares.flatMap((share) => share[name] ?? []) ?? [];
    const amounts = given.length > 0 ? [...new Set(given)] : job[name] ? [job[name]] : [];
    return amounts.length > 0 && amounts.map((amount) => format.number(amount)).join(", ");
  };
  const link = (to: string, text: string) => (
    <Anchor key={to} component={Link} to={to} inherit>
      {text}
    </Anchor>
  );
  const jobsWith = (name: string, value: string) =>
    link(`/queue?${new URLSearchParams({ show: "all", [name]: value })}`, value);
  const awaited = (needsSuccess: boolean) => {
    const list = job.after.filter((each) => each.needsSuccess === needsSuccess);
    return list.length > 0 && <Dependencies list={list} />;
  };

  return (
    <>
      <Panel title={t(job.endedAt ? "cost" : "costSoFar")}>
        {job.amount != null && (
          <Text className="figures" fz="1.75rem" fw={620} lh={1} lts="-0.02em" mb="md">
            {format.money(job.amount)}
          </Text>
        )}
        <Facts
          facts={[
            [t("price"), prices.length > 0 && prices.map((price) => <div key={price}>{price}</div>)],
            [common("gpuHours"), format.hours(job.gpuSeconds)],
            [t("runTime"), format.duration(secondsRun(job, now))],
          ]}
        />
      </Panel>
      <Resuming job={job} />
      <Panel title={t("details")}>
        <Stack gap="sm">
          <Facts
            facts={[
              [t("submitter"), jobsWith("user", job.user.username)],
              [common("project"), jobsWith("project", job.project)],
              [common("profile"), job.profile],
              [t("index"), job.arrayIndex],
              [t("after"), awaited(true)],
              [t("afterAny"), awaited(false)],
              [t("beginAt"), job.beginAt && <Time at={job.beginAt} />],
              [t("runDirOf"), job.runDirOf && link(`/jobs/${job.runDirOf}`, t("number", { id: job.runDirOf }))],
              [t("nodes"), job.nodes],
              [common("cpusEach"), sizeIn("cpus")],
              [common("memoryEach"), sizeIn("memoryGb")],
              [t("timeLimit"), job.timeLimitSeconds ? format.duration(job.timeLimitSeconds) : common("none")],
              [t("grace"), !job.importedId && format.duration(job.graceSeconds)],
              [t("borrowing"), job.noBorrow && t("neverBorrows")],
              [
                t("labels"),
                job.labels.length > 0 && (
                  <Group gap="0 10px">{job.labels.map((label) => jobsWith("label", label))}</Group>
                ),
              ],
              [jobTexts("submitted"), <Time key="at" at={job.submittedAt} />],
              [t("ended"), job.endedAt && <Time at={job.endedAt} />],
              [t("retryOf"), job.retryOf && link(`/jobs/${job.retryOf}`, t("number", { id: job.retryOf }))],
              [t("imported"), job.importedId],
            ]}
          />
          <OverlookedGates reasons={job.overlookedReasons} />
        </Stack>
      </Panel>
      {launch && (
        <Panel title={t("command")}>
          <Stack gap="sm">
            <Copyable text={quoteCommand(launch.command)} />
            <Facts
              facts={[
                [t("runDir"), launch.runDir],
                [t("upload"), launch.hasUpload && t("uploaded")],
                [t("workdir"), launch.workdir],
                [t("output"), launch.output],
                [t("image"), launch.image],
                [t("env"), launch.envNames.length > 0 && launch.envNames.join(", ")],
              ]}
            />
            <NotApplied options={launch.notApplied} />
          </Stack>
        </Panel>
      )}
    </>
  );
}
