"""HTML as the text that a reader would see. What its styles hide is counted and left out."""

import contextlib
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import tinycss2
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError
from tinycss2.color3 import parse_color

Style = dict[str, str]

_NO_TEXT = {"head", "script", "style", "template", "title", "iframe", "noembed", "noframes"}
_PARAGRAPHS = {"p", "blockquote", "pre", "table", "ul", "ol", "hr", *(f"h{n}" for n in "123456")}
_LINES = {"div", "tr", "li", "dt", "dd", "section", "article", "header", "footer", "center"}
_OFFSETS = ("left", "top", "text-indent", "margin-left", "margin-top")
_PIXELS = {"em": 16, "rem": 16, "%": 0.16, "pt": 4 / 3}
_UNPRINTED = re.compile("[\u00ad\u034f\u200b\u2060\ufeff\U000e0000-\U000e007f]")
_RULES = 2000


@dataclass(frozen=True)
class _Look:
    """What an element passes on to those inside it."""

    gone: bool = False
    invisible: bool = False
    tiny: bool = False
    preformatted: bool = False
    ink: Any = (0, 0, 0, 1)
    paper: Any = (1, 1, 1, 1)  # None over a picture

    @property
    def hides(self) -> bool:
        blends = self.paper and all(abs(self.ink[n] - self.paper[n]) < 0.04 for n in range(3))
        return self.gone or self.invisible or self.tiny or self.ink[3] < 0.05 or bool(blends)


def _declared(source: Any) -> Style:
    """An important declaration has a ! before its name."""
    return {
        "!" * each.important + each.lower_name: tinycss2.serialize(
            token for token in each.value if token.type != "comment"
        )
        .strip()
        .lower()
        for each in tinycss2.parse_blocks_contents(source)
        if each.type == "declaration"
    }


def _sheet_styles(page: LexborHTMLParser) -> dict[int, Style]:
    """Later rules win. Those for some screen widths only, or for print, are passed over."""
    styles: dict[int, Style] = defaultdict(dict)
    rules = []
    for rule in tinycss2.parse_stylesheet("\n".join(each.text() for each in page.css("style"))):
        if rule.type == "qualified-rule":
            rules.append(rule)
        elif rule.type == "at-rule" and tinycss2.serialize(rule.prelude).strip() in (
            "all",
            "screen",
        ):
            rules += tinycss2.parse_rule_list(rule.content or [])
    for rule in rules[:_RULES]:
        if rule.type == "qualified-rule":
            declared = _declared(rule.content)
            with contextlib.suppress(SelectolaxError):  # browsers skip such a selector too
                for node in page.css(tinycss2.serialize(rule.prelude).strip()):
                    styles[node.mem_id] |= declared
    return styles


def _number(style: Style, name: str) -> float | None:
    found = re.match(r"([-+]?\d*\.?\d+)([a-z%]*)", style.get(name, ""))
    return float(found[1]) * _PIXELS.get(found[2], 1) if found else None


def _at_most(style: Style, bound: float, *names: str) -> bool:
    return any((it := _number(style, name)) is not None and it <= bound for name in names)


def _colour(text: str | None) -> Any:
    colours = map(parse_color, tinycss2.parse_component_value_list(text or ""))
    return next((each for each in colours if isinstance(each, tuple)), None)


def _look_of(node: LexborNode, from_sheets: Style, outer: _Look) -> _Look:
    attributes = node.attributes
    style = from_sheets | _declared(attributes.get("style") or "")
    style |= {name[1:]: value for name, value in style.items() if name.startswith("!")}
    clipped = style.get("overflow") == "hidden"
    background = style.get("background-color", "") + " " + style.get("background", "")
    paper = _colour(background) or _colour(attributes.get("bgcolor"))
    pictured = "background" in attributes or re.search(
        r"(url|gradient)\(", background + style.get("background-image", "")
    )
    relative = style.get("font-size", "%").endswith(("%", "em", "inherit"))
    return _Look(
        gone=outer.gone
        or "hidden" in attributes
        or style.get("display") == "none"
        or _at_most(style, 0.05, "opacity")
        or _at_most(style, -500, *_OFFSETS)
        or (clipped and _at_most(style, 1, "height", "max-height", "width", "max-width")),
        invisible={"hidden": True, "collapse": True, "visible": False}.get(
            style.get("visibility", ""), outer.invisible
        ),
        tiny=_at_most(style, 2, "font-size", "font") or (outer.tiny and relative),
        preformatted=outer.preformatted or node.tag == "pre",
        ink=_colour(style.get("color") or attributes.get("color")) or outer.ink,
        paper=None if pictured else paper if paper and paper[3] > 0.9 else outer.paper,
    )


def _around(node: LexborNode, look: _Look) -> tuple[str, str]:
    """What stands for an element before and after its content. A \\f is a line's end, if needed."""
    target = (node.attributes.get("href") or "").strip()
    if look.gone:
        return "", ""
    if node.tag == "a" and target.startswith(("http:", "https:", "mailto:")):
        said = target.removeprefix("mailto:") == node.text().strip()
        return "", "" if said or look.hides else f" <{''.join(target.split())}>"
    if node.tag in _PARAGRAPHS:
        return "\n\n", "\n\n"
    if node.tag in _LINES:
        return "\f- " if node.tag == "li" else "\f", "\f"
    return {"br": "\n", "td": " ", "th": " "}.get(node.tag or "", ""), ""


def visible_text(html: str) -> tuple[str, int]:
    """The text, and how many letters and digits were hidden."""
    page = LexborHTMLParser(html)
    styles = _sheet_styles(page)
    parts, hidden = [], 0
    # No recursion: a sender decides how deep the tags go.
    ahead: list[tuple[LexborNode | str | None, _Look]] = [(page.root, _Look())]
    while ahead:
        node, look = ahead.pop()
        if isinstance(node, str):
            parts.append(node)
        elif node is None or node.tag in _NO_TEXT:
            continue
        elif node.is_text_node:
            text = _UNPRINTED.sub("", node.text_content or "")
            if look.hides and text.strip():
                hidden += sum(map(str.isalnum, text))
            elif look.preformatted:
                parts.append(text.replace(" ", "\xa0"))
            else:
                parts.append(re.sub(r"\s+", " ", text))
        elif node.is_element_node:
            look = _look_of(node, styles.get(node.mem_id, {}), look)
            before, after = _around(node, look)
            inside: list[LexborNode | str] = [before, *node.iter(include_text=True), after]
            ahead += [(each, look) for each in reversed(inside)]
    text = re.sub(r"[ \n\f]+", _gap, "".join(parts))
    return text.replace("\xa0", " ").strip(), hidden


def _gap(found: re.Match[str]) -> str:
    return "\n" * min(2, found[0].count("\n") or "\f" in found[0]) or " "
