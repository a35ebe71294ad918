// Times, in the reader's own zone and manner.
const format = (options: Intl.DateTimeFormatOptions) => new Intl.DateTimeFormat(undefined, options);

const CLOCK = format({ timeStyle: "short" });
const DATE = format({ dateStyle: "medium" });
const FULL = format({ dateStyle: "full", timeStyle: "medium" });

export function dayOf(time: string) {
  const day = new Date(time).toDateString();
  const then = new Date();
  if (day === then.toDateString()) return "Today";
  then.setDate(then.getDate() - 1);
  return day === then.toDateString() ? "Yesterday" : DATE.format(new Date(time));
}

/** The hour for today or with `clock`, and otherwise the day. */
export function Time({ at, clock }: { at: string; clock?: boolean }) {
  const date = new Date(at);
  return (
    <time dateTime={at} title={FULL.format(date)}>
      {clock || dayOf(at) === "Today" ? CLOCK.format(date) : dayOf(at)}
    </time>
  );
}
