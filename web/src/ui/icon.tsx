// Line icons on a 16 px grid.
const PATHS = {
  agent:
    "M4.5 5h7a2 2 0 0 1 2 2v4a2 2 0 0 1-2 2h-7a2 2 0 0 1-2-2V7a2 2 0 0 1 2-2ZM8 5V2.5M6 8.5v1M10 8.5v1",
  alert: "M8 2.2 14.3 13.3H1.7ZM8 6.5v3M8 11.3v.2",
  bell: "M3 11.5h10l-1.2-2V6.5a3.8 3.8 0 0 0-7.6 0v3ZM6.8 13.7h2.4",
  board: "M2.5 2.5h11v11h-11ZM5.5 5.2v4M8 5.2v2.3M10.5 5.2v5.6",
  bolt: "M9 1.8 3.3 9h4.2L7 14.2 12.7 7H8.5Z",
  cards: "M2.5 6h11v7.5h-11ZM4 3.9h8M5.8 1.9h4.4",
  check: "m3 8.5 3.2 3.2L13 4.7",
  chevron: "m6 3.5 4.5 4.5L6 12.5",
  clip: "m13 7.5-5 5a3.2 3.2 0 0 1-4.5-4.5l5-5a2.1 2.1 0 0 1 3 3l-5 5a1 1 0 0 1-1.5-1.5l4.5-4.5",
  clock: "M2 8a6 6 0 1 0 12 0A6 6 0 1 0 2 8M8 4.8V8l2.2 1.4",
  close: "m4 4 8 8M12 4l-8 8",
  copy: "M6 6h7.5v7.5H6ZM10 3.5v-1H2.5V10h1",
  down: "M8 3v10M4 9l4 4 4-4",
  eye: "M1.5 8Q4 3.5 8 3.5T14.5 8Q12 12.5 8 12.5T1.5 8ZM6.3 8a1.7 1.7 0 1 0 3.4 0 1.7 1.7 0 1 0-3.4 0",
  flag: "M3.5 14V2.5h9l-2 3.2 2 3.3h-9",
  hash: "M6.5 2.5 5 13.5M11 2.5l-1.5 11M3 6h10.5M2.5 10H13",
  inbox: "M2 9l2-6h8l2 6v4H2ZM2 9h3.5l1 1.7h3l1-1.7H14",
  left: "M10 3.5 5.5 8l4.5 4.5",
  lock: "M3.5 7h9v6.5h-9ZM5.5 7V5a2.5 2.5 0 0 1 5 0v2",
  menu: "M2.5 4h11M2.5 8h11M2.5 12h11",
  more: "M3 8a.5.5 0 1 0 0-.01M7.5 8a.5.5 0 1 0 0-.01M12 8a.5.5 0 1 0 0-.01",
  mute: "M3 11.5h10l-1.2-2V6.5a3.8 3.8 0 0 0-7.6 0v3ZM2 2l12 12",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  people:
    "M3.7 5.3a2.3 2.3 0 1 0 4.6 0 2.3 2.3 0 1 0-4.6 0M1.7 13.3a4.3 3.6 0 0 1 8.6 0M10.7 3.2a2.3 2.3 0 0 1 0 4.2M12.3 10.2q2 1 2 3.1",
  plus: "M8 3v10M3 8h10",
  question: "M2 8a6 6 0 1 0 12 0A6 6 0 1 0 2 8M6.3 6.5A1.7 1.7 0 1 1 8 8.2v.7M8 11v.2",
  refresh: "M13 6.5A5.2 5.2 0 1 0 13 9.8M13.3 2.8v3.7H9.6",
  reply: "M6 3.5 2.5 7 6 10.5M2.5 7H9a4.5 4.5 0 0 1 4.5 4.5v1",
  right: "M6 3.5 10.5 8 6 12.5",
  search: "M2.5 7a4.5 4.5 0 1 0 9 0 4.5 4.5 0 1 0-9 0M10.3 10.3l3.2 3.2",
  send: "M8 13V3M4 7l4-4 4 4",
  smile: "M2 8a6 6 0 1 0 12 0A6 6 0 1 0 2 8M5.7 9.7q2.3 2.3 4.6 0M6 6.3v.4M10 6.3v.4",
  terminal: "M2 3h12v10H2ZM4.7 6.2l2 1.8-2 1.8M8.5 10H11",
  topic: "M2.5 3h11v8H7l-3 2.5V11H2.5Z",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
