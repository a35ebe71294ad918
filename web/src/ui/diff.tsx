// A unified diff, coloured by line.
import { Exact } from "./exact";

const MOST_LINES = 3000;
const LINE_LOOKS: [RegExp, string][] = [
  [/^(diff |index |--- |\+\+\+ )/, "file"],
  [/^@@/, "accent"],
  [/^\+/, "good"],
  [/^-/, "bad"],
];

export function Diff({ text, rest = "" }: { text: string; rest?: string }) {
  const lines = text.trimEnd().split(/\r?\n/);
  return (
    <div class="diff">
      {lines.slice(0, MOST_LINES).map((line, at) => (
        <p key={at} class={LINE_LOOKS.find(([start]) => start.test(line))?.[1]}>
          <Exact text={line} />
        </p>
      ))}
      {lines.length > MOST_LINES && (
        <p class="warn">
          {lines.length - MOST_LINES} more lines. {rest}
        </p>
      )}
    </div>
  );
}
