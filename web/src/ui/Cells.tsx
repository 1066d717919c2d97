import { Anchor, Box, Text } from "@mantine/core";
import type { ReactNode } from "react";
import { Link } from "react-router";

export function Dim({ children }: { children: ReactNode }) {
  return (
    <Text span inherit c="dimmed">
      {children}
    </Text>
  );
}

/** Something, with a smaller line under it. */
export function Noted({ note, children }: { note?: ReactNode; children: ReactNode }) {
  return (
    <Box miw={0}>
      <div>{children}</div>
      {note && (
        <Text component="div" size="xs" c="dimmed">
          {note}
        </Text>
      )}
    </Box>
  );
}

/** Sets a row of a tree in from the edge. */
export function Nested({ depth, children }: { depth: number; children: ReactNode }) {
  return (
    <Box pl={Math.min(depth, 6) * 18} display="flex" style={{ gap: 8, alignItems: "center" }}>
      {children}
    </Box>
  );
}

export function JobLink({ job }: { job: { id: string; name: string } }) {
  return (
    <Anchor component={Link} to={`/jobs/${job.id}`} inherit c="inherit" fw={560} style={{ overflowWrap: "anywhere" }}>
      {job.name} <Dim>#{job.id}</Dim>
    </Anchor>
  );
}
