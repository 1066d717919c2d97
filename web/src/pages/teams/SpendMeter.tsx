import { useFormat } from "@/format";
import { useCommon } from "@/i18n/common";
import { Meter } from "@/ui/Figures";

/** For a table's cell: how much of a budget or a grant is gone. */
export function SpendMeter({ label, spent, limit }: { label: string; spent: string; limit: string }) {
  const common = useCommon();
  const format = useFormat();
  const [used, whole] = [BigInt(spent), BigInt(limit)];
  // A credit can take spending below zero.
  const share = used >= whole ? 1 : used <= 0n ? 0 : Number((1000n * used) / whole) / 1000;
  const text = common("usedOf", { used: format.money(spent), limit: format.money(limit) });
  return <Meter bare label={label} share={share} text={text} />;
}
