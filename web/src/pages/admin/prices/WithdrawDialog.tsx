import { Text } from "@mantine/core";
import { request } from "@/api/client";
import { useFormat } from "@/format";
import { graphql } from "@/gql";
import type { PriceListQuery } from "@/gql/graphql";
import { ConfirmDialog } from "@/ui/Form";
import { useTexts } from "./texts";

const WithdrawPrice = graphql(`
  mutation WithdrawPrice($series: String!, $from: DateTime!) {
    withdrawRate(series: $series, effectiveFrom: $from) {
      series
    }
  }
`);

export function WithdrawDialog({ rate, onClose }: { rate: PriceListQuery["rates"][number]; onClose: () => void }) {
  const t = useTexts();
  const format = useFormat();
  const { series, statedFrom } = rate;
  const from = statedFrom ?? rate.effectiveFrom!;
  const values = { series, price: format.price(rate.pricePerHour), time: format.dateTime(from) };
  return (
    <ConfirmDialog
      title={`${t(statedFrom ? "withdrawDate" : "withdraw")}: ${series}`}
      confirmLabel={t("withdraw")}
      onConfirm={() => request(WithdrawPrice, { series, from })}
      onClose={onClose}
    >
      <Text size="sm">{t(statedFrom ? "withdrawDateBody" : "withdrawBody", values)}</Text>
    </ConfirmDialog>
  );
}
