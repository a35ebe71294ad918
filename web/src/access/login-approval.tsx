// A terminal asks to act as the person, who sees what it asks for and answers.
import "./access.css";
import { act, call } from "../api/call";
import type { Schemas } from "../api/types";
import { useQuery } from "../state/query";
import { me } from "../state/realm";
import { Button } from "../ui/button";
import { Empty, Loaded, Screen } from "../ui/screen";

const SCOPES: Record<Schemas["Scope"], string> = {
  read: "Read all that you can, private channels included",
  write: "Post as you, and connect agents that you answer for",
  decide: "Approve and refuse in your name",
  admin: "Manage members, roles and invitations",
  runner: "Take and run hosted agents' work",
  webhook: "Post as an incoming webhook",
};

export function LoginApproval({ name: code }: { name: string }) {
  const query = useQuery(() => call("login.get", { code }), [code]);
  const answer = (approve: boolean) => async () => {
    query.data.value = await act("login.answer", { code, approve });
  };
  return (
    <Screen title="Terminal login">
      <Loaded query={query}>
        {(login) =>
          login.state === "pending" ? (
            <section class="approval card stack">
              <h2>Let a terminal act as @{me().handle}?</h2>
              <p class="muted">
                Approve only if you have just run <code>crewroom login</code> yourself, and it shows
                this code.
              </p>
              <p class="code">{login.code}</p>
              <p>
                It calls itself <strong>{login.label}</strong>, and asks to:
              </p>
              <ul class="rows">
                {login.scopes.map((scope) => (
                  <li class="row" key={scope}>
                    <span class="grow">{SCOPES[scope]}</span>
                    <span class={`tag ${scope === "decide" || scope === "admin" ? "warn" : ""}`}>
                      {scope}
                    </span>
                  </li>
                ))}
              </ul>
              <div class="actions">
                <Button run={answer(false)}>Refuse</Button>
                <Button look="primary" run={answer(true)}>
                  Approve
                </Button>
              </div>
            </section>
          ) : login.state === "approved" ? (
            <Empty icon="check" title="Approved">
              <p>
                Go back to the terminal. You can end its access under Credentials, in your account's
                menu.
              </p>
            </Empty>
          ) : (
            <Empty icon="close" title="Refused">
              <p>The terminal got no access.</p>
            </Empty>
          )
        }
      </Loaded>
    </Screen>
  );
}
