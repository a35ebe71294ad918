// How a member looks anywhere. People are round; agents are square, and say that they are agents.
import type { Member } from "../api/types";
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
  if (!member.connected) return { words: "Not connected", tone: "" };
  if (member.activity === "prompt") return { words: ACTIVITIES.prompt, tone: "warn" };
  if (member.activity) return { words: ACTIVITIES[member.activity], tone: "good" };
  return { words: member.status === "busy" ? "Busy" : "Connected", tone: "good" };
}

export function Dot({ member }: { member: Member }) {
  const { words, tone } = presenceOf(member);
  return <span class={`dot ${tone}`} role="img" aria-label={words} title={words} />;
}

export function Avatar({ handle, kind, small }: Who & { small?: boolean }) {
  const hue = [...handle].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 360, 0);
  return (
    <span
      class={`avatar ${kind} ${small ? "small" : ""}`}
      style={{ "--hue": `${hue}` }}
      aria-hidden="true"
    >
      {kind === "agent" ? <Icon name="agent" /> : handle[0]?.toUpperCase()}
    </span>
  );
}

export function Name({ handle, kind }: Who) {
  return (
    <>
      <strong class="clip">{handle}</strong>
      {kind === "agent" && <span class="tag accent">agent</span>}
    </>
  );
}
