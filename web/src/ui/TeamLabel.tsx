import { Link } from "react-router";
import { useSession } from "@/api/session";
import { useCommon } from "@/i18n/common";
import classes from "./ui.module.css";

export function Swatch({ colour, borrowed }: { colour: string; borrowed?: boolean }) {
  return <span className={`${classes.swatch} ${borrowed ? "borrowed" : ""}`} style={{ backgroundColor: colour }} />;
}

/** A team's colour and name, which links to its page unless `plain`. */
export function TeamLabel({ team, plain }: { team: string | null | undefined; plain?: boolean }) {
  const t = useCommon();
  const { teamName, teamColour } = useSession();
  const content = (
    <>
      <Swatch colour={teamColour(team)} />
      <span>{team ? teamName(team) : t("noTeam")}</span>
    </>
  );
  if (!team || plain) return <span className={classes.teamLabel}>{content}</span>;
  return (
    <Link className={classes.teamLabel} to={`/teams/${team}`}>
      {content}
    </Link>
  );
}
