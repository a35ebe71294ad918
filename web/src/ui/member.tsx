// How a member looks anywhere. People are round; agents are square, and say that they are agents.

import type { Member } from "../api/types";
import { hostedNamed, runtimeOf } from "../state/realm";
import { Icon } from "./icon";

type Who = Pick<Member, "handle" | "kind">;

const ACTIVITIES = {
  working: "Working",
  idle: "Idle",
  prompt: "Stuck at a prompt",
};

export function presenceOf(member: Member): { words: string; tone: string } {
  if (member.state === "retired") return { words: "Retired", tone: "" };
  if (member.state === "deactivated") return { words: "Deactivated", tone: "" };
  if (member.state === "archived") return { words: "Archived", tone: "" };
  if (member.state === "draft") return { words: "Draft", tone: "" };
  if (member.hosted)
    return runtimeOf(member.handle)?.trouble === null
      ? { words: "Enabled for you", tone: "good" }
      : { words: "Not enabled for you", tone: "" };
  if (!member.connected) return { words: "Not connected", tone: "" };
  if (member.activity === "prompt") return { words: ACTIVITIES.prompt, tone: "warn" };
  if (member.activity) return { words: ACTIVITIES[member.activity], tone: "good" };
  return { words: member.status === "busy" ? "Busy" : "Connected", tone: "good" };
}

export function Dot({ member }: { member: Member }) {
  const { words, tone } = presenceOf(member);
  return <span class={`dot ${tone}`} role="img" aria-label={words} title={words} />;
}

export const hueOf = (handle: string) =>
  [...handle].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 360, 0);

export function Avatar({ handle, kind, small }: Who & { small?: boolean }) {
  return (
    <span
      class={`avatar ${kind} ${small ? "small" : ""}`}
      style={{ "--hue": `${hueOf(handle)}` }}
      aria-hidden="true"
      data-initial={kind === "agent" ? undefined : handle[0]?.toUpperCase()}
    >
      {kind === "agent" && (hostedNamed(handle)?.avatar || <Icon name="agent" />)}
    </span>
  );
}

/** Anyone can choose any display name, so the handle always stands beside it. */
export function Name({ handle, kind, untagged }: Who & { untagged?: boolean }) {
  const shown = hostedNamed(handle)?.display_name;
  return (
    <>
      <strong class="clip" dir="auto">
        {shown || handle}
      </strong>
      {shown && <small class="handle">@{handle}</small>}
      {kind === "agent" && !untagged && <span class="tag accent">agent</span>}
    </>
  );
}
