// Where to go: screens, joined channels with their topics, and direct conversations.
import type { ComponentChildren } from "preact";
import { link } from "../api/stream";
import type { Channel } from "../api/types";
import { createChannel, startDirect } from "../channels/dialogs";
import { feedPath, useFeeds } from "../feeds/loading";
import { changePassword, showCredentials, signOut } from "../members/account";
import { address, go, parameter, placePath } from "../state/address";
import { allChannels, me, memberNamed, partnerIn, topics } from "../state/realm";
import { Button } from "../ui/button";
import { Icon } from "../ui/icon";
import { Avatar, Dot } from "../ui/member";
import { Menu } from "../ui/menu";
import { SCREENS } from "./screens";

const RECENT_TOPICS = 6;
const LINK = {
  connecting: ["", "Connecting"],
  live: ["good", "Live"],
  lost: ["warn", "Reconnecting"],
};

interface EntryProps {
  href: string;
  current: boolean;
  count?: number;
  look?: string;
  children: ComponentChildren;
}

function Entry({ href, current, count, look = "", children }: EntryProps) {
  return (
    <a
      href={href}
      class={`entry ${look} ${count ? "unread" : ""}`}
      aria-current={current && "page"}
    >
      {children}
      {!!count && (
        <span class="count" title={`${count} ${look === "loud" ? "waiting" : "unread"}`}>
          {count}
        </span>
      )}
    </a>
  );
}

const isOpen = (channel: Channel) => address.value.pathname === placePath(channel.name);

function ChannelEntries({ channel }: { channel: Channel }) {
  const open = isOpen(channel);
  const chosen = open ? parameter("topic") : "";
  const partner = memberNamed(partnerIn(channel.name) ?? "");
  const own = (topics.data.value?.items ?? []).filter(
    (topic) => topic.channel_id === channel.id && !(partner && topic.name === "chat"),
  );
  const shown = own.filter(
    (topic, rank) =>
      topic.name === chosen ||
      (open && rank < RECENT_TOPICS) ||
      (topic.unread && topic.following !== "mute" && rank < 3 * RECENT_TOPICS),
  );
  return (
    <>
      <Entry href={placePath(channel.name)} current={open && !chosen} count={channel.unread}>
        {partner ? (
          <Avatar {...partner} small />
        ) : (
          <Icon name={channel.visibility === "private" ? "lock" : "hash"} />
        )}
        <span class="clip">{partner?.handle ?? channel.name}</span>
        {partner && <Dot member={partner} />}
      </Entry>
      {shown.map((topic) => (
        <Entry
          key={topic.id}
          look="sub"
          href={placePath(channel.name, topic.name)}
          current={topic.name === chosen}
          count={topic.following === "mute" ? 0 : topic.unread}
        >
          <span class="clip">{topic.name}</span>
          {topic.resolved && <Icon name="check" />}
          {topic.following === "mute" && <Icon name="mute" />}
        </Entry>
      ))}
      {open && own.length > shown.length && (
        <Entry look="sub" href={`/topics/${channel.name}`} current={false}>
          All topics…
        </Entry>
      )}
    </>
  );
}

function FeedEntries() {
  const [, screen, name] = address.value.pathname.split("/");
  const feeds = useFeeds().data.value ?? [];
  return (
    <>
      <div class="group line">
        <h2 class="grow">Feeds</h2>
        <Button icon="plus" label="New feed" run={() => go("/new-feed")} />
      </div>
      {feeds
        .filter((feed) => !feed.archived)
        .map((feed) => (
          <Entry
            key={feed.id}
            href={feedPath(feed.id)}
            current={screen === "feeds" && name === `${feed.id}`}
            count={feed.to_review}
            look="loud"
          >
            <Icon name="cards" />
            <span class="clip">{feed.name}</span>
          </Entry>
        ))}
      <Entry href="/feeds" current={screen === "feeds" && !name}>
        <Icon name="more" />
        All feeds
      </Entry>
    </>
  );
}

export function Sidebar() {
  const here = address.value.pathname;
  const screen = SCREENS.find((each) => each.path === here.split("/")[1]);
  const listed = allChannels()
    .filter((channel) => channel.joined || channel.unread || isOpen(channel))
    .sort((a, b) => a.name.localeCompare(b.name));
  const entries = (direct: boolean) =>
    listed
      .filter((each) => each.direct === direct)
      .map((each) => <ChannelEntries key={each.id} channel={each} />);
  const [tone, words] = LINK[link.value];
  return (
    <nav class="sidebar" aria-label="Main">
      <div class="brand line">
        <img src="/static/icon.svg" alt="" width="20" height="20" />
        <strong class="grow">Crewroom</strong>
        <small class="line" role="status">
          <span class={`dot ${tone}`} />
          {words}
        </small>
      </div>
      <div class="scroll">
        {SCREENS.map(
          ({ path, nav }) =>
            nav && (
              <Entry
                key={path}
                href={`/${path}`}
                current={(screen?.under ?? screen?.path) === path}
                count={nav.count?.()}
                look="loud"
              >
                <Icon name={nav.icon} />
                {nav.label}
              </Entry>
            ),
        )}
        <FeedEntries />
        <div class="group line">
          <h2 class="grow">Channels</h2>
          <Button icon="plus" label="New channel" run={createChannel} />
        </div>
        {entries(false)}
        <Entry href="/channels" current={here === "/channels"}>
          <Icon name="more" />
          Browse channels
        </Entry>
        <div class="group line">
          <h2 class="grow">Direct</h2>
          <Button icon="plus" label="New direct conversation" run={startDirect} />
        </div>
        {entries(true)}
      </div>
      <footer>
        <Menu
          label="Your account"
          items={[
            { label: "Credentials…", run: () => showCredentials(me()) },
            { label: "Change password…", run: changePassword },
            { label: "Sign out", run: signOut },
          ]}
        >
          <Avatar {...me()} small />
          <span class="grow clip">{me().handle}</span>
          <Icon name="more" />
        </Menu>
      </footer>
    </nav>
  );
}
