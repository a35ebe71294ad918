// Text and values that a person must judge: nothing in them is markup, and nothing is invisible.
const UNSEEN = /((?![ \n\t])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])/u;

const codeOf = (character: string) =>
  `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;

export function Exact({ text }: { text: string }) {
  return (
    <span class="exact">
      {text.split(UNSEEN).map((part, at) =>
        at % 2 ? (
          <span key={at} class="unseen" title="An invisible character">
            {codeOf(part)}
          </span>
        ) : (
          part
        ),
      )}
    </span>
  );
}

function asJson(value: unknown) {
  const brief = JSON.stringify(value);
  return Array.isArray(value) && brief.length <= 60 ? brief : JSON.stringify(value, null, 2);
}

/** Any JSON value. Whatever is not text carries a tag, so that 1 cannot pass for "1". */
export function Value({ of }: { of: unknown }) {
  const isText = typeof of === "string";
  const kind = Array.isArray(of) ? "list" : of === null ? "null" : typeof of;
  return (
    <div class={`value ${isText ? "" : "json"}`}>
      <Exact text={isText ? of : asJson(of)} />
      {(!isText || !of.trim()) && <span class="tag">{isText ? "blank text" : kind}</span>}
    </div>
  );
}

export function Values({ of, draft }: { of: Record<string, unknown>; draft?: string }) {
  const entries = Object.entries(of);
  if (!entries.length) return <small>No arguments</small>;
  return (
    <dl class="facts values">
      {entries.map(([name, value]) => (
        <div key={name}>
          <dt>
            <Exact text={name} />
          </dt>
          <dd>
            {draft && value === draft ? (
              <span class="tag accent">the draft above</span>
            ) : (
              <Value of={value} />
            )}
          </dd>
        </div>
      ))}
    </dl>
  );
}
