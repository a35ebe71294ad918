// A choice that takes effect at once, outside any form.
import { attempt } from "./toasts";

interface Props {
  label: string;
  value: string;
  /** Pairs of a value and its words. */
  options: [string, string][];
  choose: (value: string) => unknown;
}

export const asOptions = (names: string[]) => names.map((name): [string, string] => [name, name]);

export function Select({ label, value, options, choose }: Props) {
  return (
    <select
      aria-label={label}
      value={value}
      onChange={({ currentTarget }) => attempt(() => choose(currentTarget.value))}
    >
      {options.map(([each, words]) => (
        <option key={each} value={each}>
          {words}
        </option>
      ))}
    </select>
  );
}
