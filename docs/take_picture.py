"""Takes the README's picture: it runs the tour, joins it, and looks at it in Chromium.

Run it with: make picture
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).resolve().parents[1]


def photograph(link: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 896})
        page.goto(link)
        page.get_by_label("Handle").fill("you")
        page.get_by_label("Password").fill("only for the picture")
        page.keyboard.press("Enter")
        page.get_by_role("navigation").wait_for()
        page.goto(link.partition("/join")[0] + "/c/general")
        expect(page.get_by_role("button", name="Approve")).to_be_enabled(timeout=30_000)
        page.screenshot(path=ROOT / "docs/crewroom.png", animations="disabled")


if __name__ == "__main__":
    command = [sys.executable, str(ROOT / "examples/tour.py")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as tour:
        try:
            said = ""
            for line in tour.stdout or ():
                if found := re.search(r"(?s)press Approve.*(http://\S+)", said := said + line):
                    photograph(found[1])
                    break
            else:
                sys.exit("The tour ended before it asked for a yes.")
        finally:
            tour.terminate()
