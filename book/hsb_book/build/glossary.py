"""Links the first use of each term on a page to the glossary, in prose and in computed tables alike."""

import html
import re
from pathlib import Path

# What must not gain a link: code, headings, other links, and the inside of any tag.
UNTOUCHED = re.compile(r"<(a|pre|code|script|style|summary|h\d)\b.*?</\1>|<[^>]*>", re.DOTALL)


def definitions(glossary: Path) -> dict[str, str]:
    """Each heading of the glossary, with its first sentence."""
    entries = re.findall(r"^## (.+)\n\n((?s:.+?\.))\s", glossary.read_text(encoding="utf-8"), re.MULTILINE)
    return {term: " ".join(re.sub(r"[*`]", "", sentence).split()) for term, sentence in entries}


def linked(body: str, terms: dict[str, str], address: str) -> str:
    for term, meaning in terms.items():
        word = re.compile(f"{UNTOUCHED.pattern}|(?P<term>(?<![\\w-])(?i:{re.escape(term)})s?(?![\\w-]))", re.DOTALL)
        if found := next((match for match in word.finditer(body) if match["term"]), None):
            target = f"{address}#{term.lower().replace(' ', '-')}"
            link = f'<a class="hsb-term" href="{target}" title="{html.escape(meaning)}">{found[0]}</a>'
            body = body[: found.start()] + link + body[found.end() :]
    return body
