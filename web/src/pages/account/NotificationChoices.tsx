import { Checkbox } from "@mantine/core";
import { useState } from "react";
import { request } from "@/api/client";
import { useLiveQuery } from "@/api/live";
import { graphql } from "@/gql";
import type { MyChoicesQuery, NotificationKind } from "@/gql/graphql";
import { Callout } from "@/ui/Callout";
import { DataTable } from "@/ui/DataTable";
import { Loaded } from "@/ui/Loaded";
import { Panel } from "@/ui/Page";
import { useAction } from "@/ui/toast";
import { useKindName } from "../notifications/kinds";
import { useTexts } from "./texts";

const MyChoices = graphql(`
  query MyChoices {
    notificationChoices {
      hasMailServer
      mailAddress
      kinds {
        kind
        console
        mail
      }
    }
  }
`);

const Choose = graphql(`
  mutation Choose($choice: NotificationChoiceInput!) {
    setNotificationChoices(choices: [$choice]) {
      hasMailServer
    }
  }
`);

type Choice = MyChoicesQuery["notificationChoices"]["kinds"][number];
type Place = "console" | "mail";

export function NotificationChoices() {
  const t = useTexts();
  const kindName = useKindName();
  const query = useLiveQuery(MyChoices, {}, ["NOTIFICATIONS"]);
  const choices = query.data?.notificationChoices;
  const address = choices?.hasMailServer && choices.mailAddress;
  const column = (place: Place) => ({
    header: t(`place.${place}`),
    width: "20%",
    cell: (choice: Choice) => <Tick kind={choice.kind} place={place} saved={choice[place]} />,
  });
  return (
    <>
      {!address && choices?.kinds.some(({ mail }) => mail) && (
        <Callout tone="neutral">{t(choices.hasMailServer ? "noAddress" : "noMailServer")}</Callout>
      )}
      <Panel title={t("whatYouHear")} description={address ? t("mailGoesTo", { address }) : undefined} flush>
        <Loaded query={query}>
          {({ notificationChoices: { kinds } }) => (
            <DataTable
              label={t("whatYouHear")}
              rows={kinds}
              rowKey={({ kind }) => kind}
              columns={[{ header: t("when"), cell: ({ kind }) => kindName(kind) }, column("console"), column("mail")]}
            />
          )}
        </Loaded>
      </Panel>
    </>
  );
}

/** Saves at each click, and shows the click until the server's answer agrees or fails. */
function Tick({ kind, place, saved }: { kind: NotificationKind; place: Place; saved: boolean }) {
  const t = useTexts();
  const kindName = useKindName();
  const { act } = useAction();
  const [clicked, setClicked] = useState<boolean>();
  if (clicked === saved) setClicked(undefined);

  async function choose(wanted: boolean) {
    setClicked(wanted);
    try {
      await request(Choose, { choice: { kind, [place]: wanted } });
    } catch (error) {
      setClicked(undefined);
      throw error;
    }
  }
  return (
    <Checkbox
      aria-label={`${kindName(kind)}: ${t(`place.${place}`)}`}
      checked={clicked ?? saved}
      onChange={({ currentTarget: { checked } }) => void act(() => choose(checked))}
    />
  );
}
