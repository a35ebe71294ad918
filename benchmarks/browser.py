"""Switching topics in a real Chromium: from the click until the other topic has been painted."""

from playwright.async_api import async_playwright

from benchmarks.figures import median_ms, require
from tests.parts import chromium

WARM_UP, ROUNDS = 2, 20

# Timed in the page, so that the remote control's own delays do not count.
SWITCH = """async ([topic, said]) => {
  const frame = () => new Promise(requestAnimationFrame);
  const leadsThere = (link) => new URL(link.href).searchParams.get("topic") === topic;
  const link = [...document.querySelectorAll("nav a")].find(leadsThere);
  const began = performance.now();
  link.click();
  while (!document.querySelector("main").textContent.includes(said)) {
    if (performance.now() > began + 30000) throw Error(`${topic} did not open`);
    await frame();
  }
  await frame();
  return (performance.now() - began) / 1000;
}"""


async def switch_topics(server, channel):
    """Back and forth between the channel's two latest topics."""
    require(chromium(), "it needs Chromium. Install it with: sudo apt-get install chromium")
    await server.owner.call("channel.mark_read", channel=channel)
    places = []
    for topic in (await server.owner.call("topic.list", channel=channel, limit=2))["items"]:
        said = f"The last word in {topic['name']}."
        await server.owner.call("message.post", channel=channel, topic=topic["name"], text=said)
        places.append([topic["name"], said])
    stored = [{"name": "crewroom.token", "value": server.owner.token}]
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=chromium(), args=["--disable-gpu", "--disable-background-networking"]
        )
        page = await browser.new_page(
            storage_state={"origins": [{"origin": server.url, "localStorage": stored}]}
        )
        await page.goto(f"{server.url}/c/{channel}?topic={places[1][0]}")
        await page.get_by_role("main").get_by_text(places[1][1]).wait_for()
        took = []
        for turn in range(WARM_UP + ROUNDS):
            took.append(await page.evaluate(SWITCH, places[turn % 2]))
            await page.wait_for_timeout(200)  # nobody clicks again at once
    return median_ms("Switching topics in Chromium", took[WARM_UP:], at_most=100)
