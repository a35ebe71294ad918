// What every screen needs: who I am, the members, the channels, recent topics, and what waits.
import { computed } from "@preact/signals";
import { all, call } from "../api/call";
import { followEvents, hasCursor, link } from "../api/stream";
import type { Channel, Member } from "../api/types";
import { Query } from "./query";

const COUNTS = { on: ["message.", "topic.", "channel.", "inbox."] };
const HEARTBEAT = 30_000;

const self = new Query(() => call("member.me", {}), { on: ["member."] });
export const members = new Query(() => all("member.list", { include_inactive: true }), {
  on: ["member."],
  every: 20,
});
export const channels = new Query(() => all("channel.list", {}), COUNTS);
export const topics = new Query(() => call("topic.list", { limit: 200 }), COUNTS);
export const inbox = new Query(() => call("inbox.list", { limit: 200 }), COUNTS);

export const pause = new Query(() => call("pause.get", {}), { on: ["pause."] });
// Some rows come by time alone.
export const attention = new Query(() => all("attention.list", { include_hidden: true }), {
  on: ["attention.", "decision.", "action.", "work.", "member.", "topic.", "channel."],
  every: 15,
});

const HOSTING = { on: ["agent.", "member."] };
export const agents = new Query(() => all("agent.list", {}), HOSTING);
export const runtimes = new Query(() => call("runtime.list", {}), HOSTING);

const queries = [self, members, channels, topics, inbox, pause, attention, agents, runtimes];

export const isReady = computed(() => queries.every((query) => query.data.value));
export const startError = computed(() => queries.find((query) => query.error.value)?.error.value);

// Screens are drawn only once the realm is ready, so these always have an answer.
export const me = () => self.data.value as Member;
export const allChannels = () => channels.data.value ?? [];
export const allMembers = () => members.data.value ?? [];

export const activeMembers = () => allMembers().filter((each) => each.state === "active");
export const memberNamed = (handle: string) => allMembers().find((each) => each.handle === handle);
export const hostedAgents = () => agents.data.value ?? [];
export const hostedNamed = (handle: string) =>
  hostedAgents().find((each) => each.handle === handle);
export const runtimeOf = (agent: string) =>
  runtimes.data.value?.items.find((each) => each.agent === agent);
export const needCount = () => attention.data.value?.filter((each) => !each.hidden).length ?? 0;

export function isPaused(handle: string) {
  const { everyone, agents } = pause.data.value ?? {};
  return memberNamed(handle)?.kind === "agent" && !!(everyone || agents?.includes(handle));
}

export const isAdmin = () => me().role !== "member";

/** The other member of a direct conversation, whose name is handle+handle. */
export const partnerIn = (name: string) =>
  name.includes("+") ? name.split("+").find((handle) => handle !== me().handle) : undefined;

export const titleOf = (name: string) => (partnerIn(name) ? `@${partnerIn(name)}` : `#${name}`);

export const placeTitle = (channel: string, topic: string | null) =>
  !topic || (partnerIn(channel) && topic === "chat")
    ? titleOf(channel)
    : `${titleOf(channel)} › ${topic}`;

// These only choose which controls to show. The server decides.
export const isOutsider = (channel: Channel) => channel.visibility === "private" && !channel.joined;
export const manages = (channel: Channel) =>
  !channel.direct && !isOutsider(channel) && (isAdmin() || channel.owner === me().handle);
export const mayAdd = (channel: Channel) =>
  !channel.banned && (channel.rules.joining === "open" || manages(channel));
export const mayJoin = (channel: Channel) => !channel.joined && mayAdd(channel);

export function enterRealm() {
  hasCursor.subscribe((has) => {
    if (has) for (const query of queries) query.watch();
  });
  const report = () => {
    // The connection indicator tells of a failure, and the next beat makes up for it.
    if (link.peek() === "live") call("connection.report", {}).catch(() => {});
  };
  link.subscribe(report);
  setInterval(report, HEARTBEAT);
  followEvents();
}
