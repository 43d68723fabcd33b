import textwrap

import pytest

from privsdk import PrivsdkError
from privsdk._protocol.link import parse_link

from .examples import LINK, lines


def test_version_1_is_read_and_written():
    link = parse_link(LINK)
    assert (link.server, link.name) == ("https://study.example.org:8443/voice", "Café & voice")
    assert (link.epsilon, link.period_hours, link.budget, link.listen, link.every) == (0.5, 24, 15, 60, 600)
    assert link.format() == LINK
    assert link.token not in repr(link)


@pytest.mark.parametrize(
    "text",
    [f"<{LINK}>.", f"\ufeff“{LINK}”\r\n", "\r\n ".join(textwrap.wrap(LINK)), LINK.replace("&", "&amp;")],
    ids=["brackets", "quotes", "wrapped", "escaped"],
)
def test_a_link_survives_the_mail(text):
    assert parse_link(text) == parse_link(LINK)


@pytest.mark.parametrize("change", lines("link-changes.jsonl"), ids=lambda change: change["to"])
def test_only_valid_and_secure_links_are_taken(change):
    text = LINK.replace(change["from"], change["to"])
    assert text != LINK
    if change["valid"]:
        assert parse_link(text).token == parse_link(LINK).token
        return
    with pytest.raises(PrivsdkError) as refusal:
        parse_link(text)
    assert "Zk3" not in str(refusal.value)
