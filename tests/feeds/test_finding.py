from tests.chat.test_search import marked
from tests.feeds.tending import sweep
from tests.realms import refused


def test_a_card_is_found_as_last_written_by_those_who_may_see_its_feed(ada, bo, claude, feed):
    sweep(ada, claude, invoice="Please pay")
    hit = "About invoice|It needs an answer. Yes, [Friday]."
    assert marked(ada, "friday", among="cards") == [hit]
    assert marked(claude, "friday in:inbox", among="cards") == [hit]
    assert marked(ada, "friday in:general", among="cards") == marked(ada, "in:inbox") == []
    assert marked(bo, "friday", among="cards") == []
    with refused(404, "no channel or feed"):
        marked(bo, "in:inbox", among="cards")
    sweep(ada, claude, invoice="Please pay now")
    assert marked(ada, "friday", among="cards") == [hit]
