// Who is in a channel, with adding and removing.
import { act, all } from "../api/call";
import type { Channel } from "../api/types";
import { useQuery } from "../state/query";
import { activeMembers, manages, me } from "../state/realm";
import { Button } from "../ui/button";
import { Form, type Values } from "../ui/form";
import { Avatar, Dot, Name } from "../ui/member";
import { Loaded } from "../ui/screen";
import { MemberChoice, withOversight } from "./dialogs";

export function Roster({ channel }: { channel: Channel }) {
  const query = useQuery(() => all("channel.members", { channel: channel.id }), [channel.id], {
    on: ["channel.", "member."],
  });
  const mayAdd = channel.visibility !== "private" || manages(channel);
  const add = (value: Values) =>
    withOversight(channel, (confirm_oversight) =>
      act("channel.add", { channel: channel.id, member: value("member"), confirm_oversight }),
    );
  return (
    <Loaded query={query}>
      {(members) => {
        const inside = members.map((each) => each.id);
        return (
          <div class="stack">
            <ul class="rows">
              {members.map((member) => (
                <li class="row" key={member.id}>
                  <Avatar {...member} small />
                  <span class="grow line">
                    <Name {...member} />
                    {member.handle === channel.owner && <span class="tag">channel owner</span>}
                    <Dot member={member} />
                  </span>
                  {manages(channel) && member.id !== me().id && (
                    <Button
                      look="quiet"
                      label={`Remove ${member.handle}`}
                      run={() => act("channel.remove", { channel: channel.id, member: member.id })}
                    >
                      Remove
                    </Button>
                  )}
                </li>
              ))}
            </ul>
            {mayAdd && activeMembers().some((each) => !inside.includes(each.id)) && (
              <Form submit="Add" run={add}>
                <MemberChoice label="Add a member" except={inside} />
              </Form>
            )}
          </div>
        );
      }}
    </Loaded>
  );
}
