import { Button } from "@mantine/core";
import { IconMapOff } from "@tabler/icons-react";
import { Link } from "react-router";
import { useTexts } from "@/shell/texts";
import { Empty } from "@/ui/Empty";

export default function NotFoundPage() {
  const t = useTexts();
  const home = (
    <Button component={Link} to="/" variant="default">
      {t("toOverview")}
    </Button>
  );
  return <Empty icon={IconMapOff} title={t("notFound")} action={home} />;
}
