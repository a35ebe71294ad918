"""The rarer errands, each done as a person would."""

from playwright.sync_api import expect

from tests.browser.pages import button, choose, dialog, press, region, sidebar
from tests.feeds.tending import record
from tests.realms import eventually
from tests.screens.looking import settle, watched

LAPTOP = {"width": 1280, "height": 720}


def tab(page, name):
    page.locator(".tabs").get_by_role("link", name=name).click()


def test_a_feed_is_started_shared_scheduled_handed_on_and_archived(team, visit):
    ada = team.ada
    page = visit(ada, "/new-feed")
    page.get_by_label("News from RSS").check()
    page.get_by_label("Agent", exact=True).select_option("codex")
    press(page, "Create feed")
    expect(region(page, "Sources")).to_contain_text("Through news")

    press(page, "Share…")
    dialog(page).get_by_label("Who may read it").select_option("design")
    press(dialog(page), "Save")
    expect(region(page, "About")).to_contain_text("people who can read #design")
    assert [it["name"] for it in team.cleo.items("feed.list")] == ["news"]

    press(page, "Change…")
    dialog(page).get_by_label("When").select_option("other")
    dialog(page).get_by_label("Cron line").fill("at nine")
    press(page, "Save schedule")
    expect(dialog(page).get_by_role("alert")).to_contain_text("such as 0 9 * * 1-5")
    dialog(page).get_by_label("Cron line").fill("15 9 * * 6")
    press(page, "Save schedule")
    expect(region(page, "Schedule")).to_contain_text("At 09:15 on Saturday")

    press(page, "Add an agent")
    dialog(page).get_by_label("Agent").select_option("claude")
    dialog(page).get_by_label("Its part").select_option("replace")
    press(dialog(page), "Add")
    expect(region(page, "Agents").get_by_role("listitem")).to_contain_text(["claude"])
    expect(region(page, "Agents")).not_to_contain_text("codex")

    press(page, "Archive…")
    press(dialog(page), "Archive")
    expect(sidebar(page, "news")).to_have_count(0)
    press(page, "Bring it back")
    expect(sidebar(page, "news")).to_be_visible()

    sidebar(page, "Feeds").click()
    choose(page, "More for on your mind", "Choose a publisher…")
    dialog(page).get_by_label("Who may post for you").select_option("claude")
    press(dialog(page), "Save")
    expect(region(page, "On your mind")).to_contain_text("@claude may post it for you")


def test_a_pass_fits_a_laptop_and_ends_in_a_new_collection(team, visit):
    ada, agent = team.ada, team.gemini
    page = watched(visit(ada, "/feeds/inbox", viewport=LAPTOP))
    expect(button(page, "Send reply and archive")).to_be_in_viewport(ratio=1)

    calls = []
    page.on("request", lambda request: calls.append(request.url.rpartition("/")[2]))
    team.bo.task("Nothing to do with the feed")
    team.codex("presence.set", state="busy")
    page.evaluate("id => heard(id)", int(ada("event.list")["cursor"]))
    settle(page)
    assert "member.list" in calls
    assert "feed.pass" not in calls

    ids = [it["id"] for it in team.cards]
    held = agent.claim(
        work=ada("feed.instruct", feed="inbox", scope="sweep", text="No talks")["id"]
    )
    agent("feed.rejudge", **held, order=ids[:2], removed=ids[2:])
    agent("work.complete", **held)
    expect(page.get_by_text("1 change waits")).to_be_visible()
    for left in (3, 2):
        expect(page.locator(".rail h2")).to_have_text(f"{left} to review")
        assert ada("feed.get", feed="inbox")["to_review"] == left
        press(page, "Next pass")
    for card in ids[:2]:
        ada("card.dismiss", card=card)
    press(page, "Collect again")
    held = agent.claim(work=eventually(lambda: ada("feed.pass", feed="inbox")["work"])[0]["id"])
    record(agent, held, checkpoint="2")
    agent("feed.sweep", **held)
    agent("work.complete", **held)

    job = ada("feed.instruct", feed="inbox", scope="settings", text="Skip talks")
    agent("feed.propose_policy", **agent.claim(work=job["id"]), text="Skip all mail.")
    tab(page, "Policy")
    press(region(page, "Proposed policy"), "Reject")
    expect(region(page, "Proposed policy")).to_have_count(0)
    assert ada("feed.get", feed="inbox")["policy"]["revision"] == 1


def test_a_tool_is_allowed_for_a_run_and_its_agent_is_detached(team, visit):
    assert team.run.permit(input={"command": "pytest"}) == "pending"
    page = visit(team.ada, "/c/backend?topic=double+charges")
    press(page, "Allow this tool for this run")
    eventually(lambda: team.run.permit(input={"command": "pytest"}) == "allow")
    assert team.run.permit(call="2", input={"command": "ls"}) == "allow"
    choose(page, "@rex, awake, sponsored by @ada", "Detach")
    expect(region(page, "Attached agents")).to_have_count(0)
    assert team.ada.items("agent.attached", channel="backend") == []


def test_links_lead_to_a_run_and_back_returns_to_the_same_place(team, visit):
    permissions = ["clipboard-read", "clipboard-write"]
    page = visit(team.ada, "/attention", viewport=LAPTOP, permissions=permissions)
    column = watched(page).locator("main .scroll")
    blocked = page.get_by_role("link", name="Update the gateway's client")
    blocked.scroll_into_view_if_needed()
    left_at = column.evaluate("it => it.scrollTop")
    assert left_at > 0
    blocked.click()
    press(page, "Copy link")
    expect(page.get_by_text("The link is copied.")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == page.url
    page.go_back()
    expect(column).to_have_js_property("scrollTop", left_at)

    page.goto(f"/runs/{team.finished}")
    press(page, "Show exactly what it was given")
    button(page, "icon.png").scroll_into_view_if_needed()
    expect(page.locator("main img")).to_have_js_property("naturalWidth", 192)
