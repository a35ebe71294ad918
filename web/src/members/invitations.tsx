// Inviting a person with a one-time link, and the links that are still open.
import { useSignal } from "@preact/signals";
import { act, all } from "../api/call";
import type { Member } from "../api/types";
import { useQuery } from "../state/query";
import { me } from "../state/realm";
import { Button, Copyable } from "../ui/button";
import { Choice, Form, type Values } from "../ui/form";
import { Loaded } from "../ui/screen";
import { Time } from "../ui/time";

export function RoleChoice({ initial }: { initial?: Member["role"] }) {
  const options: [Member["role"], string][] = [
    ["member", "Member: talks, and connects agents"],
    ["admin", "Admin: also manages members"],
  ];
  if (me().role === "owner") options.push(["owner", "Owner: also manages owners"]);
  return <Choice label="Role" name="role" options={options} initial={initial} />;
}

export function Invitations() {
  const open = useQuery(() => all("invitation.list", {}), [], { on: ["member."] });
  const made = useSignal<{ id: number; link: string } | null>(null);
  async function create(value: Values) {
    made.value = await act("invitation.create", { role: value<Member["role"]>("role") });
    await open.refresh();
  }
  async function revoke(invitation: number) {
    await act("invitation.revoke", { invitation });
    if (made.value?.id === invitation) made.value = null;
    await open.refresh();
  }
  return (
    <div class="stack">
      <Form submit="Create link" run={create}>
        <RoleChoice />
      </Form>
      {made.value && (
        <>
          <Copyable text={made.value.link} />
          <small>Send it to one person. It works once, and is shown only now.</small>
        </>
      )}
      <Loaded query={open}>
        {(invitations) =>
          invitations.length > 0 && (
            <section>
              <h3>Open links</h3>
              <ul class="rows card">
                {invitations.map((each) => (
                  <li class="row" key={each.id}>
                    <div class="grow">
                      <p>{each.handle ? `New password for @${each.handle}` : `New ${each.role}`}</p>
                      <small>
                        {each.inviter && `From @${each.inviter} · `}until{" "}
                        <Time at={each.expires_at} />
                      </small>
                    </div>
                    <Button run={() => revoke(each.id)}>Revoke</Button>
                  </li>
                ))}
              </ul>
            </section>
          )
        }
      </Loaded>
    </div>
  );
}
