import { Button } from "@mantine/core";
import { IconPlus } from "@tabler/icons-react";
import { Link } from "react-router";
import { useSession } from "@/api/session";
import { useJobTexts } from "./texts";

export function SubmitButton({ variant }: { variant?: "default" }) {
  const t = useJobTexts();
  if (useSession().isAuditor) return null;
  return (
    <Button component={Link} to="/submit" variant={variant} leftSection={<IconPlus size={16} aria-hidden />}>
      {t("submit")}
    </Button>
  );
}
