// Modal dialogs. The browser's own element traps the focus and closes on Escape.
import { signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { address } from "../state/address";
import { Button } from "./button";
import { Form, type FormProps } from "./form";

interface Opened {
  title: string;
  body: (close: () => void) => ComponentChildren;
}

const FIRST_FIELD = ":scope > form > .field:first-child :is(input, select, textarea)";

const opened = signal<Opened[]>([]);

address.subscribe(() => {
  opened.value = [];
});

export function openDialog(title: string, body: Opened["body"]) {
  opened.value = [...opened.value, { title, body }];
}

/** A dialog that holds one form, and closes once that has succeeded. */
export function ask(title: string, fields: ComponentChildren, form: FormProps) {
  openDialog(title, (close) => (
    <Form
      {...form}
      other={<Button run={close}>Cancel</Button>}
      run={async (value) => {
        await form.run(value);
        close();
      }}
    >
      {fields}
    </Form>
  ));
}

export function askToDiscard(leave: () => void) {
  ask("Discard unsaved changes?", <p>What you changed here is not saved.</p>, {
    submit: "Discard",
    danger: true,
    run: leave,
  });
}

function Dialog({ entry }: { entry: Opened }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const close = () => dialog.current?.close();
  useLayoutEffect(() => {
    dialog.current?.showModal();
    // A form that begins with a field is there to be filled in. Any other is to be read first.
    if (!dialog.current?.querySelector("[autofocus]"))
      dialog.current?.querySelector<HTMLElement>(FIRST_FIELD)?.focus();
  }, []);
  return (
    <dialog
      ref={dialog}
      aria-label={entry.title}
      onClose={() => {
        opened.value = opened.value.filter((each) => each !== entry);
      }}
    >
      <header class="line">
        <h2 class="grow">{entry.title}</h2>
        <Button icon="close" label="Close" run={close} />
      </header>
      {entry.body(close)}
    </dialog>
  );
}

export function Dialogs() {
  return (
    <>
      {opened.value.map((entry) => (
        <Dialog key={entry} entry={entry} />
      ))}
    </>
  );
}
