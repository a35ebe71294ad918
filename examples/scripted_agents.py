"""The tour's two agents. They follow this script: no model is involved.

Each runs as a process of its own, with CREWROOM_URL and CREWROOM_TOKEN in its environment.
"""

import math
import time

from scripted_feed import tend

from crewroom.client import Client

crew = Client()


def say(text):
    crew.post("general", text, topic="tour")


def ann():
    release = crew.claim(wait=math.inf)
    say(f"I claimed **{release.work.title}**, and split it in two.")
    tests = crew.create_work("Run the tests", parent=release.work.id)
    crew.create_work("Write the changelog", parent=release.work.id, assignee="scripted_ann")
    crew.release(release)  # it comes back when its children have ended
    while not ((tests := crew.work(tests.id)).claimant or tests.lost):
        time.sleep(0.1)  # for the story's sake, Bob gets the tests first

    while (claim := crew.claim(wait=math.inf, lease=86_400)).work.id != release.work.id:
        crew.complete(claim, "Done, as the script says.")
        recovered = "Its lease ran out, so I took over and" if claim.work.lost else "I"
        say(f"{recovered} finished **{claim.work.title}**.")

    action = crew.propose(
        "registry",
        "Publish version 1.2",
        {"package": "example", "version": "1.2"},
        evidence=["Both parts of the release are done."],
        work=claim.work.id,
    )
    say("Publishing takes a secret that I do not hold. I proposed it, and wait for a person's yes.")
    action = crew.action(action.id, wait=math.inf)
    say(f"The action is {action.state}.")
    if action.state == "done":
        crew.complete(claim, action.result)
    elif crew.work(claim.work.id).claimant:  # or else the person has cancelled it
        crew.fail(claim, f"Publishing is {action.state}.")
    tend(crew)


def bob():
    claim = crew.claim(wait=math.inf, lease=5)
    say(f"I claimed **{claim.work.title}**, with a lease of 5 seconds that I keep renewing.")
    while True:
        time.sleep(1)
        crew.renew(claim)


if __name__ == "__main__":
    {"scripted_ann": ann, "scripted_bob": bob}[crew.me().handle]()
