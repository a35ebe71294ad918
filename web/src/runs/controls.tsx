// What a person can do about a run, and why runs start, in words.

import { act } from "../api/call";
import type { Run } from "../api/types";
import { partnerIn, placeTitle } from "../state/realm";
import { Button } from "../ui/button";
import { ask } from "../ui/dialog";
import { Area } from "../ui/form";

export const UNFINISHED: Run["state"][] = ["queued", "running", "waiting", "blocked"];

export const WHY: Record<Run["why"], string> = {
  direct: "A direct message",
  mention: "A mention",
  reply: "A reply to its message",
  work_topic: "A message in its task's topic",
  awake: "A message while it is awake",
  assigned: "An assigned task",
  outcome: "An outcome that it waited for",
};

/** A turn's title says only whose it is, so its place tells more. */
export const subjectOf = (run: Run) => (run.kind === "task" ? run.title : placeOf(run));

export const placeOf = ({ channel, topic }: Run) =>
  partnerIn(channel) && topic === "chat" ? "Private conversation" : placeTitle(channel, topic);

function redirect({ id, agent }: Run) {
  ask(
    `Stop and redirect @${agent}`,
    <Area label="What it should do instead" name="redirect" rows={3} required autofocus />,
    {
      submit: "Redirect",
      run: (value) => act("run.stop", { run: id, redirect: value("redirect") }),
    },
  );
}

export function RunControls({ run, look }: { run: Run; look?: "quiet" }) {
  return (
    <>
      {["failed", "blocked", "cancelled"].includes(run.state) && (
        <Button run={() => act("work.retry", { work: run.id })}>Retry</Button>
      )}
      {UNFINISHED.includes(run.state) && (
        <>
          <Button look={look} run={() => act("run.stop", { run: run.id })}>
            Stop
          </Button>
          <Button look={look} run={() => redirect(run)}>
            Redirect…
          </Button>
        </>
      )}
    </>
  );
}
