// Creating and changing channels, and opening direct conversations.
import { act, all, isRefusal } from "../api/call";
import type { Channel } from "../api/types";
import { go, placePath } from "../state/address";
import { activeMembers, channels, me } from "../state/realm";
import { ask } from "../ui/dialog";
import { Choice, Field, type Values } from "../ui/form";
import { toast } from "../ui/toasts";

const VISIBILITIES: [Channel["visibility"], string][] = [
  ["realm", "Realm: open to every member"],
  ["private", "Private: only those who are added"],
  ["public", "Public: needs no account to read"],
];

async function enter(channel: Channel) {
  await channels.refresh();
  go(placePath(channel.name));
}

/** Tries a change, and asks first if it would open a private channel to admins. */
export async function withOversight(
  channel: Channel,
  change: (confirmed: boolean) => Promise<unknown>,
) {
  try {
    await change(false);
  } catch (error) {
    if (!isRefusal(error, "needs_oversight")) throw error;
    ask(
      "Let admins read this channel?",
      <p>
        Agents get no hidden way to reach one another. With two of them in #{channel.name}, this
        realm's admins can read all of it, earlier messages included. This cannot be undone.
      </p>,
      { submit: "Agree and go on", run: () => change(true) },
    );
  }
}

function Basics({ channel }: { channel?: Channel }) {
  return (
    <>
      <Field
        label="Name"
        name="name"
        defaultValue={channel?.name}
        autocapitalize="none"
        required
        autofocus
      />
      <Field label="Description" name="description" defaultValue={channel?.description} />
      <Choice
        label="Visibility"
        name="visibility"
        options={VISIBILITIES}
        initial={channel?.visibility}
      />
    </>
  );
}

const basics = (value: Values) => ({
  name: value("name"),
  description: value("description"),
  visibility: value<Channel["visibility"]>("visibility"),
});

export function createChannel() {
  ask("New channel", <Basics />, {
    submit: "Create",
    run: (value) => act("channel.create", basics(value)).then(enter),
  });
}

export function editChannel(channel: Channel) {
  const save = (value: Values) =>
    withOversight(channel, (confirm_oversight) =>
      act("channel.update", { channel: channel.id, ...basics(value), confirm_oversight }),
    );
  const publish = (value: Values) =>
    ask(
      `Show #${channel.name} to the world?`,
      <p>
        Anyone who can reach this server can then read it without an account, earlier messages
        included, and the realm's rules too. What they copy cannot be taken back.
      </p>,
      { submit: "Make it public", danger: true, run: () => save(value) },
    );
  ask(`Settings of #${channel.name}`, <Basics channel={channel} />, {
    submit: "Save",
    run: (value) =>
      value("visibility") === "public" && channel.visibility !== "public"
        ? publish(value)
        : save(value),
  });
}

export async function handOver({ id, name, owner }: Channel) {
  const others = (await all("channel.members", { channel: id })).filter(
    (each) => each.handle !== owner && each.state === "active",
  );
  if (!others.length) return toast(`Nobody else is in #${name}. Add the new owner first.`);
  ask(
    `Hand over #${name}`,
    <Choice
      label="New owner"
      name="owner"
      options={others.map(({ handle }) => [handle, handle])}
    />,
    {
      submit: "Hand over",
      run: (value) => act("channel.update", { channel: id, owner: value("owner") }),
    },
  );
}

export function leaveChannel(channel: Channel) {
  const run = () => act("channel.leave", { channel: channel.id }).then(() => go("/channels"));
  if (channel.visibility !== "private") return run();
  ask(
    `Leave #${channel.name}?`,
    <p>It is private. You can come back only if its owner adds you.</p>,
    { submit: "Leave", danger: true, run },
  );
}

export const openDirect = (member: string) => act("direct.open", { member }).then(enter);

export function MemberChoice({ label, except }: { label: string; except: number[] }) {
  const options = activeMembers()
    .filter((each) => !except.includes(each.id))
    // Oneself is the rarest choice, so never the first.
    .sort((a, b) => +(a.id === me().id) - +(b.id === me().id) || a.handle.localeCompare(b.handle))
    .map(({ handle, kind }): [string, string] => [
      handle,
      kind === "agent" ? `${handle} (agent)` : handle,
    ]);
  return <Choice label={label} name="member" options={options} />;
}

export function startDirect() {
  if (activeMembers().length < 2)
    return toast("You are the only member. Invite a person or connect an agent first.");
  ask("New direct conversation", <MemberChoice label="With" except={[me().id]} />, {
    submit: "Open",
    run: (value) => openDirect(value("member")),
  });
}
