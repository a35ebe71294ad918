// What a person changes about their runtime, within the profile's bounds.
import { useSignal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { act } from "../api/call";
import type { Runtime, Schemas } from "../api/types";
import { runtimes } from "../state/realm";
import { Button } from "../ui/button";
import { Fact } from "../ui/facts";
import { asOptions, Select } from "../ui/select";
import { attempt } from "../ui/toasts";

type Profile = Schemas["ProfileView"];
type Setting = "backend" | "model" | "timeout" | "workspace";
/** `only` names a workspace, or is "" for all. */
type Scope = { runtime: Runtime; profile: Profile; only: string };

const LABELS: Record<Setting, string> = {
  workspace: "Workspace",
  backend: "Backend",
  model: "Model",
  timeout: "Time-out",
};

/** What is chosen for this scope, what holds otherwise, and how to change it. "" resets it. */
function overrideOf({ runtime: { agent, overrides }, only }: Scope, name: Setting) {
  const set = (value: string | number) =>
    act("runtime.override", {
      agent,
      only_in: only || null,
      ...(value === "" ? { reset: [name] } : { [name]: value }),
    }).finally(runtimes.refresh);
  return { own: overrides[only]?.[name], wider: only ? overrides[""]?.[name] : null, set };
}

function Override({
  scope,
  name,
  children,
}: {
  scope: Scope;
  name: Setting;
  children: ComponentChildren;
}) {
  const { own, set } = overrideOf(scope, name);
  return (
    <Fact name={LABELS[name]}>
      <div class="filters">
        {children}
        {!!own && (
          <Button look="quiet" label={`Reset ${LABELS[name].toLowerCase()}`} run={() => set("")}>
            Reset
          </Button>
        )}
      </div>
    </Fact>
  );
}

function Pick({
  scope,
  name,
  policy,
  among,
}: {
  scope: Scope;
  name: Setting;
  policy: string;
  among: string[];
}) {
  const { own, wider, set } = overrideOf(scope, name);
  if (!among.length && !own) return <Fact name={LABELS[name]}>{policy}</Fact>;
  return (
    <Override scope={scope} name={name}>
      <Select
        label={LABELS[name]}
        value={`${own ?? ""}`}
        options={[["", `Default: ${wider ?? policy}`], ...asOptions(among)]}
        choose={set}
      />
    </Override>
  );
}

function Timeout({ scope }: { scope: Scope }) {
  const { own, wider, set } = overrideOf(scope, "timeout");
  const most = scope.profile.timeout;
  return (
    <Override scope={scope} name="timeout">
      <input
        key={`${scope.only} ${own}`}
        type="number"
        aria-label={LABELS.timeout}
        min={1}
        max={most}
        placeholder={`${wider ?? most}`}
        defaultValue={`${own ?? ""}`}
        onChange={({ currentTarget: { value } }) => attempt(() => set(value && Number(value)))}
      />
      <small>seconds, up to {most}</small>
    </Override>
  );
}

export function Overrides({ runtime, profile }: { runtime: Runtime; profile: Profile }) {
  const only = useSignal("");
  const scope = { runtime, profile, only: only.value };
  const { backends, models } = profile;
  const workspaces = profile.workspaces.map((each) => each.name);
  return (
    <>
      <Pick
        scope={{ ...scope, only: "" }}
        name="workspace"
        policy="A scratch folder"
        among={workspaces}
      />
      {workspaces.length > 0 && (
        <div class="scope">
          <dt>Settings</dt>
          <dd class="filters">
            <Select
              label="Settings for"
              value={only.value}
              options={[
                ["", "In every workspace"],
                ...workspaces.map((each): [string, string] => [each, `Only in ${each}`]),
              ]}
              choose={(value) => {
                only.value = value;
              }}
            />
          </dd>
        </div>
      )}
      <Pick
        scope={scope}
        name="backend"
        policy={backends[0] ?? "The profile's command"}
        among={backends}
      />
      <Pick scope={scope} name="model" policy={models[0] ?? "The client's own"} among={models} />
      <Timeout scope={scope} />
    </>
  );
}
