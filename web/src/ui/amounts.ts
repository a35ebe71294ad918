// Counts and money, in the reader's own manner.
const WHOLE = new Intl.NumberFormat();
const BRIEF = new Intl.NumberFormat(undefined, { notation: "compact", maximumFractionDigits: 1 });
const DOLLARS = new Intl.NumberFormat(undefined, { style: "currency", currency: "USD" });

export const count = (amount: number) => (amount < 100_000 ? WHOLE : BRIEF).format(amount);
export const money = (usd: number) =>
  usd > 0 && usd < 0.005 ? `under ${DOLLARS.format(0.01)}` : DOLLARS.format(usd);
export const counted = (amount: number, noun: string) =>
  `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** The server stops counting unread messages at a hundred. */
export const badge = (count: number) => (count > 99 ? "99+" : `${count}`);
