// An account's password and credentials, and signing out.
import { act, all } from "../api/call";
import { endSession } from "../api/token";
import type { Member, Schemas } from "../api/types";
import { useQuery } from "../state/query";
import { Button } from "../ui/button";
import { ask, openDialog } from "../ui/dialog";
import { Field } from "../ui/form";
import { Loaded } from "../ui/screen";
import { Time } from "../ui/time";
import { toast } from "../ui/toasts";

const KINDS: Partial<Record<Schemas["CredentialKind"], string>> = {
  browser: "Browser sign-in",
  token: "Token",
  key: "Key that connects agents",
  session: "Agent session",
  runner: "Runner",
  webhook: "Webhook",
};

export async function signOut() {
  await act("connection.close", {});
  await act("credential.revoke", {});
  endSession();
  localStorage.clear(); // drafts, too
  sessionStorage.clear();
  location.assign("/");
}

export function changePassword() {
  ask(
    "Change password",
    <>
      <Field
        label="Current password"
        name="old"
        type="password"
        autocomplete="current-password"
        required
        autofocus
      />
      <Field
        label="New password"
        name="new"
        type="password"
        autocomplete="new-password"
        required
        hint="At least 8 characters. Your other browsers will be signed out."
      />
    </>,
    {
      submit: "Change password",
      async run(value) {
        await act("password.change", { old: value("old"), new: value("new") });
        toast("Your password is changed.");
      },
    },
  );
}

export function Credentials({ member }: { member: Member }) {
  const query = useQuery(() => all("credential.list", { member: member.id }), [member.id]);
  function revoke({ id, label, kind }: Schemas["Credential"]) {
    ask(
      `Revoke ${label || `this ${kind}`}?`,
      <p>
        It stops working at once, with any agent sessions that it opened. This cannot be undone.
      </p>,
      {
        submit: "Revoke",
        danger: true,
        run: () => act("credential.revoke", { credential: id }).then(query.refresh),
      },
    );
  }
  return (
    <Loaded query={query}>
      {(credentials) =>
        credentials.length ? (
          <ul class="rows card">
            {credentials.map((each) => (
              <li class="row" key={each.id}>
                <div class="grow">
                  <p>
                    <strong>{each.label || KINDS[each.kind] || "Unnamed"}</strong>
                  </p>
                  <small>
                    {[
                      KINDS[each.kind] ?? each.kind,
                      each.scopes.filter((scope) => scope !== each.kind).join(", "),
                    ]
                      .filter(Boolean)
                      .join(" · ")}{" "}
                    · <Time at={each.created_at} />
                    {each.expires_at && (
                      <>
                        {" "}
                        until <Time at={each.expires_at} />
                      </>
                    )}
                  </small>
                </div>
                {each.current ? (
                  <span class="tag">this browser</span>
                ) : (
                  <Button run={() => revoke(each)}>Revoke</Button>
                )}
              </li>
            ))}
          </ul>
        ) : (
          <p class="muted">@{member.handle} has no working credential.</p>
        )
      }
    </Loaded>
  );
}

export function showCredentials(member: Member) {
  openDialog(`Credentials of @${member.handle}`, () => <Credentials member={member} />);
}
