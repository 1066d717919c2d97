import { Button, Checkbox, NativeSelect, SimpleGrid, Text, TextInput } from "@mantine/core";
import { IconTemplate } from "@tabler/icons-react";
import { request } from "@/api/client";
import { graphql } from "@/gql";
import type { RegisteredProfileFragment as Profile } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { useSizeWording } from "@/jobs/size";
import { Dim } from "@/ui/Cells";
import { changedFields } from "@/ui/changedFields";
import { DataTable } from "@/ui/DataTable";
import { Empty } from "@/ui/Empty";
import { ConfirmDialog, FormDialog, useForm } from "@/ui/Form";
import { QuantityInput, toNumber, toQuantity } from "@/ui/Inputs";
import { Panel } from "@/ui/Page";
import { RowMenu } from "@/ui/RowMenu";
import type { OpenDialog } from "@/ui/useDialog";
import { useTexts } from "./texts";

graphql(`
  fragment RegisteredProfile on Profile {
    id
    named
    series
    gpus
    nodes
    cpus
    memoryGb
    image
    resumable
  }
`);

const CreateProfile = graphql(`
  mutation CreateProfile($id: String!, $input: ProfileInput!) {
    createProfile(id: $id, input: $input) {
      id
    }
  }
`);

const UpdateProfile = graphql(`
  mutation UpdateProfile($id: String!, $input: ProfileInput!) {
    updateProfile(id: $id, input: $input) {
      id
    }
  }
`);

const DeleteProfile = graphql(`
  mutation DeleteProfile($id: String!) {
    deleteProfile(id: $id)
  }
`);

export function Profiles({ profiles, open }: { profiles: Profile[]; open: OpenDialog }) {
  const t = useTexts();
  const common = useCommon();
  const size = useSizeWording();
  const seriesIds = profiles.filter(({ named }) => !named).map(({ id }) => id);
  const edit = (profile?: Profile) =>
    open((close) => <ProfileDialog profile={profile} seriesIds={seriesIds} onClose={close} />);
  const remove = (id: string) =>
    open((close) => (
      <ConfirmDialog
        danger
        title={t("deleteTitle", { name: id })}
        confirmLabel={t("delete")}
        onConfirm={() => request(DeleteProfile, { id })}
        onClose={close}
      >
        <Text size="sm">{t("deleteProfileBody")}</Text>
      </ConfirmDialog>
    ));
  const dash = <Dim>–</Dim>;
  return (
    <Panel
      title={t("profiles")}
      description={t("profilesBody")}
      actions={
        <Button size="xs" variant="default" onClick={() => edit()}>
          {t("addProfile")}
        </Button>
      }
      flush
    >
      <DataTable
        label={t("profiles")}
        rows={profiles.filter(({ named }) => named)}
        rowKey={({ id }) => id}
        empty={<Empty icon={IconTemplate} title={t("noProfiles")} />}
        columns={[
          { header: common("profile"), cell: ({ id }) => id },
          { header: common("gpus"), cell: ({ gpus, series }) => size(gpus, series) },
          { header: t("nodes"), from: "sm", cell: ({ nodes }) => nodes ?? <Dim>{t("fewest")}</Dim> },
          { header: common("cpusEach"), from: "md", cell: ({ cpus }) => cpus ?? dash },
          { header: common("memoryEach"), from: "md", cell: ({ memoryGb }) => memoryGb ?? dash },
          { header: t("image"), from: "sm", cell: ({ image }) => image ?? dash },
          { header: common("resumable"), cell: ({ resumable }) => (resumable ? common("yes") : dash) },
          {
            align: "right",
            cell: (profile) => (
              <RowMenu
                subject={profile.id}
                items={[
                  { label: common("edit"), onClick: () => edit(profile) },
                  { label: t("delete"), danger: true, onClick: () => remove(profile.id) },
                ]}
              />
            ),
          },
        ]}
      />
    </Panel>
  );
}

function ProfileDialog({
  profile,
  seriesIds,
  onClose,
}: {
  profile?: Profile;
  seriesIds: string[];
  onClose: () => void;
}) {
  const t = useTexts();
  const common = useCommon();
  const initial = {
    id: profile?.id ?? "",
    series: profile?.series ?? seriesIds[0]!,
    gpus: toQuantity(profile?.gpus ?? 1),
    nodes: toQuantity(profile?.nodes),
    cpus: toQuantity(profile?.cpus),
    memoryGb: toQuantity(profile?.memoryGb),
    image: profile?.image ?? "",
    resumable: profile?.resumable ?? false,
  };
  const inputOf = ({ series, gpus, nodes, cpus, memoryGb, image, resumable }: typeof initial) => ({
    series,
    gpus: toNumber(gpus),
    nodes: toNumber(nodes),
    cpus: toNumber(cpus),
    memoryGb: toNumber(memoryGb),
    image: image.trim() || null,
    resumable,
  });
  const form = useForm(initial, async (values) => {
    if (profile)
      await request(UpdateProfile, { id: profile.id, input: changedFields(inputOf(initial), inputOf(values)) });
    else await request(CreateProfile, { id: values.id.trim(), input: inputOf(values) });
    onClose();
  });
  return (
    <FormDialog
      title={profile ? t("editTitle", { name: profile.id }) : t("addProfile")}
      form={form}
      submitLabel={profile ? common("save") : t("addProfile")}
      onClose={onClose}
    >
      {!profile && (
        <TextInput
          label={t("id")}
          description={t("profileIdHelp")}
          required
          autoComplete="off"
          data-autofocus
          {...form.field("id")}
        />
      )}
      <NativeSelect label={common("series")} data={seriesIds} {...form.field("series")} />
      <SimpleGrid cols={2}>
        <QuantityInput label={common("gpus")} required {...form.field("gpus")} />
        <QuantityInput label={t("nodes")} placeholder={t("fewest")} {...form.field("nodes")} />
        <QuantityInput label={common("cpusEach")} allowDecimal {...form.field("cpus")} />
        <QuantityInput label={common("memoryEach")} allowDecimal {...form.field("memoryGb")} />
      </SimpleGrid>
      <TextInput label={t("image")} {...form.field("image")} />
      <Checkbox label={common("resumable")} description={t("resumableHelp")} {...form.toggle("resumable")} />
    </FormDialog>
  );
}
