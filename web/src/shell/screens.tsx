// Every screen: its address and, if it has one, its line in the sidebar.
import type { ComponentType } from "preact";
import { useEffect } from "preact/hooks";
import { LoginApproval } from "../access/login-approval";
import { Browse } from "../channels/browse";
import { TopicList } from "../channels/topic-list";
import { Connect } from "../connect/connect";
import { Conversation, MessageLink } from "../conversation/conversation";
import { Inbox } from "../inbox/inbox";
import { Members } from "../members/members";
import { Search } from "../search/search";
import { go } from "../state/address";
import { allMembers, inbox, me } from "../state/realm";
import type { IconName } from "../ui/icon";

interface Entry {
  /** The address's first part. The screen gets the second as `name`. */
  path: string;
  screen: ComponentType<{ name: string }>;
  nav?: { label: string; icon: IconName; count?: () => number | undefined };
}

function Home() {
  const isFirstRun = me().role === "owner" && !allMembers().some((each) => each.kind === "agent");
  useEffect(() => go(isFirstRun ? "/connect" : "/c/general", "replace"), [isFirstRun]);
  return null;
}

export const SCREENS: Entry[] = [
  { path: "", screen: Home },
  {
    path: "inbox",
    screen: Inbox,
    nav: { label: "Inbox", icon: "inbox", count: () => inbox.data.value?.items.length },
  },
  { path: "search", screen: Search, nav: { label: "Search", icon: "search" } },
  { path: "members", screen: Members, nav: { label: "Members", icon: "people" } },
  { path: "connect", screen: Connect, nav: { label: "Connect an agent", icon: "terminal" } },
  { path: "channels", screen: Browse },
  { path: "topics", screen: TopicList },
  { path: "c", screen: Conversation },
  { path: "m", screen: MessageLink },
  { path: "login", screen: LoginApproval },
];
