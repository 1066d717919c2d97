import { Button } from "@mantine/core";
import { IconPlus } from "@tabler/icons-react";
import { Link } from "react-router";
import { useJobTexts } from "./texts";

export function SubmitButton({ variant }: { variant?: "default" }) {
  const t = useJobTexts();
  return (
    <Button component={Link} to="/submit" variant={variant} leftSection={<IconPlus size={16} aria-hidden />}>
      {t("submit")}
    </Button>
  );
}
