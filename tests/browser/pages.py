"""What a person does on a page, and where they look."""


def composer(page):
    return page.locator(".composer textarea")


def say(page, text):
    composer(page).fill(text)
    composer(page).press("Enter")


def texts(page):
    return page.locator("article > .body > .prose")


def message(page, text):
    return page.get_by_role("article").filter(has=page.locator(".body > .prose", has_text=text))


def press(scope, name):
    button(scope, name).click()


def choose(scope, menu, item):
    press(scope, menu)
    scope.get_by_role("menuitem", name=item).click()


def act_on(page, text, item, menu="Message actions"):
    message(page, text).hover()
    choose(message(page, text), menu, item)


def dialog(page):
    return page.get_by_role("dialog").last


def sidebar(page, name):
    return page.get_by_role("navigation").get_by_role("link", name=name)


def fill(scope, **fields):
    for label, value in fields.items():
        scope.get_by_label(label.replace("_", " ").capitalize(), exact=True).fill(value)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def hand_over(target, how, name, content):
    """Pastes or drops a file, as the browser would on a person's gesture."""
    target.evaluate(
        """(target, [how, name, bytes]) => {
            const data = new DataTransfer();
            data.items.add(new File([new Uint8Array(bytes)], name));
            const init = {bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data};
            target.dispatchEvent(new (how === "paste" ? ClipboardEvent : DragEvent)(how, init));
        }""",
        [how, name, list(content)],
    )
