import { Button, Stack, Text, TextInput } from "@mantine/core";
import { IconKey } from "@tabler/icons-react";
import { useState } from "react";
import { request } from "@/api/client";
import { useLiveQuery } from "@/api/live";
import { secondsBetween } from "@/format";
import { graphql } from "@/gql";
import type { MyTokensQuery } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { Callout } from "@/ui/Callout";
import { Copyable } from "@/ui/Copyable";
import { DataTable, type Column } from "@/ui/DataTable";
import { Empty } from "@/ui/Empty";
import { ConfirmDialog, Dialog, Form, useForm } from "@/ui/Form";
import { QuantityInput, toNumber, toQuantity } from "@/ui/Inputs";
import { Loaded } from "@/ui/Loaded";
import { Panel } from "@/ui/Page";
import { Pager, usePaging } from "@/ui/Pager";
import { Pill } from "@/ui/Pill";
import { Time, useNow } from "@/ui/Time";
import { useTexts } from "./texts";

const MyTokens = graphql(`
  query MyTokens($username: String, $first: Int!, $after: String) {
    tokens(username: $username, first: $first, after: $after) {
      nodes {
        id
        name
        createdAt
        expiresAt
        revokedAt
      }
      pageInfo {
        hasNextPage
        endCursor
      }
    }
  }
`);

const CreateMyToken = graphql(`
  mutation CreateMyToken($username: String, $name: String!, $days: Int!) {
    createToken(username: $username, name: $name, days: $days) {
      secret
    }
  }
`);

const RevokeMyToken = graphql(`
  mutation RevokeMyToken($id: ID!) {
    revokeToken(id: $id) {
      id
    }
  }
`);

type Token = MyTokensQuery["tokens"]["nodes"][number];

/** The caller's own or, for an admin, those of `username`. */
export function Tokens({ username }: { username?: string }) {
  const t = useTexts();
  const common = useCommon();
  const now = useNow(60_000);
  const paging = usePaging("tokens", username, 20);
  const query = useLiveQuery(MyTokens, { username, ...paging.variables }, ["TOKENS"]);
  const [isCreating, setCreating] = useState(false);
  const [revoking, setRevoking] = useState<Token>();

  const columns: Column<Token>[] = [
    { header: common("name"), cell: (token) => token.name },
    { header: t("created"), from: "sm", cell: (token) => <Time at={token.createdAt} /> },
    { header: t("expires"), cell: (token) => <Time at={token.expiresAt} /> },
    {
      align: "right",
      cell: (token) =>
        token.revokedAt || secondsBetween(now, token.expiresAt) < 0 ? (
          <Pill>{t(token.revokedAt ? "revoked" : "expired")}</Pill>
        ) : (
          <Button size="compact-sm" variant="default" onClick={() => setRevoking(token)}>
            {t("revoke")}
          </Button>
        ),
    },
  ];
  const create = (
    <Button size="xs" onClick={() => setCreating(true)}>
      {t("newToken")}
    </Button>
  );

  return (
    <Panel title={t("tokens")} description={!username && t("tokensBody")} actions={create} flush>
      <Loaded query={query}>
        {({ tokens }) => (
          <div>
            <DataTable
              label={t("tokens")}
              columns={columns}
              rows={tokens.nodes}
              rowKey={(token) => token.id}
              empty={<Empty icon={IconKey} title={t("noTokens")} />}
            />
            <Pager paging={paging} pageInfo={tokens.pageInfo} />
          </div>
        )}
      </Loaded>
      {isCreating && <NewTokenDialog username={username} onClose={() => setCreating(false)} />}
      {revoking && (
        <ConfirmDialog
          danger
          title={t("revokeToken")}
          confirmLabel={t("revokeToken")}
          onConfirm={() => request(RevokeMyToken, { id: revoking.id })}
          onClose={() => setRevoking(undefined)}
        >
          <Text size="sm">{t("revokeBody", revoking)}</Text>
        </ConfirmDialog>
      )}
    </Panel>
  );
}

function NewTokenDialog({ username, onClose }: { username?: string; onClose: () => void }) {
  const t = useTexts();
  const common = useCommon();
  const [secret, setSecret] = useState<string>();
  const form = useForm({ name: "", days: toQuantity(90) }, async ({ name, days }) => {
    setSecret((await request(CreateMyToken, { username, name, days: toNumber(days)! })).createToken.secret);
  });

  return (
    <Dialog title={t("newToken")} onClose={onClose}>
      {secret ? (
        <Stack gap="sm">
          <Callout tone="warn" role="status">
            {t("copyNow")}
          </Callout>
          <Copyable text={secret} />
          <Text size="sm">{t("useIt")}</Text>
          <Copyable text={`allot login ${location.origin}`} />
          <Button ml="auto" autoFocus onClick={onClose}>
            {t("done")}
          </Button>
        </Stack>
      ) : (
        <Form form={form} submitLabel={t("create")} onCancel={onClose}>
          <TextInput
            label={common("name")}
            description={t("purpose")}
            required
            data-autofocus
            {...form.field("name")}
          />
          <QuantityInput label={t("days")} required {...form.field("days")} />
        </Form>
      )}
    </Dialog>
  );
}
