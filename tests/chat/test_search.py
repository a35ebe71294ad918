from tests.realms import refused


def found(member, query, **more):
    return [each["text"] for each in member.items("message.search", query=query, **more)]


def test_search_ignores_case_accents_and_punctuation(ada):
    texts = [
        "The Café is deployed",
        "see src/foo_bar.py",
        "東京タワーへ行く",
        "NEAR or AND",
        "Straße",
    ]
    for text in texts:
        ada.post(text)
    for query, hit in [
        ("cafe DEPLOY", 0),
        ("foo_bar.py", 1),
        ('"foo" (bar)* -:&|!\'\\', 1),
        ("東京", 2),
        ("タワー", 2),
        ("near AND", 3),
        ("STRASSE", 4),
    ]:
        assert found(ada, query) == [texts[hit]], query
    assert found(ada, "cafe foo") == found(ada, "京都") == found(ada, "%") == []
    with refused(422, "empty"):
        found(ada, " ")


def test_search_follows_edits_and_narrows_by_channel_and_author(ada, bo):
    ada("channel.create", name="ops")
    ada("message.edit", message=ada.post("apple")["id"], text="pear one")
    bo.post("pear two")
    bo.post("pear three", "ops")
    assert found(ada, "apple") == []
    assert found(ada, "pear", channel="general", author="bo") == ["pear two"]
    page = ada("message.search", query="pear", limit=2)
    assert found(ada, "pear", cursor=page["cursor"]) == ["pear one"]
