"""`text` and `questions`: real English, cut from Debian's dictionaries and manuals."""

import gzip
import itertools
import random
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import lxml.html

from scripts import debian
from scripts.cache import cached

MIN_WORDS = 30
MAX_WORDS = 100
SEED = 1


def html_paragraphs(path: Path) -> Iterator[str]:
    """Paragraphs of a page; Javadoc keeps its prose in `div.block`."""
    page = lxml.html.parse(path)
    for element in page.xpath("//p | //div[@class='block' and not(p)]"):
        yield element.text_content()


def _strip_pod_markup(text: str) -> str:
    return re.sub(r"\b[BCFILS]<+ ?([^<>]*?) ?>+", r"\1", re.sub(r"\bX<[^>]*>", "", text))


def _pod_paragraphs(path: Path) -> Iterator[str]:
    for paragraph in path.read_text(errors="replace").split("\n\n"):
        if paragraph[:1].isalnum():  # Commands start with "=", code with white space.
            yield _strip_pod_markup(paragraph)


def _gcide_paragraphs(path: Path) -> Iterator[str]:
    text = gzip.decompress(path.read_bytes()).decode(errors="replace")
    for paragraph in text.split("\n\n"):
        # Drop pronunciations, etymologies, source marks and the braces of cross-references.
        yield re.sub(r"\\[^\\]*\\|\[[^\]]*\]|[{}]", "", paragraph)


def _wordnet_paragraphs(path: Path) -> Iterator[str]:
    for line in path.read_text().splitlines():
        if "|" in line:
            fields, gloss = line.split("|", 1)
            yield f"{fields.split()[4].replace('_', ' ')}: {gloss.strip()}."


_SOURCES: list[tuple[str, str, Callable[[Path], Iterator[str]]]] = [
    ("dict-gcide", "gcide.dict.dz", _gcide_paragraphs),
    ("wordnet-base", "wordnet/data.*", _wordnet_paragraphs),
    ("linux-doc-6.1", "*.html", html_paragraphs),
    ("openjdk-17-doc", "*.html", html_paragraphs),
    ("python3.11-doc", "*.html", html_paragraphs),
    ("erlang-doc", "*.html", html_paragraphs),
    ("postgresql-doc-15", "*.html", html_paragraphs),
    ("perl-doc", "*.pod", _pod_paragraphs),
]


def cut_passages(paragraphs: Iterable[str], min_words: int = MIN_WORDS) -> Iterator[str]:
    """Join short paragraphs and split long ones, into `min_words` to MAX_WORDS words."""
    words: list[str] = []
    for paragraph in paragraphs:
        words += paragraph.replace("\0", "").split()
        if len(words) >= min_words:
            pieces = -(-len(words) // MAX_WORDS)
            for i in range(pieces):
                yield " ".join(words[i * len(words) // pieces : (i + 1) * len(words) // pieces])
            words = []


def _all_passages() -> Iterator[str]:
    for package, pattern, paragraphs in _SOURCES:
        print(f"Reading {package}", flush=True)
        for path in debian.files(package, pattern):
            # These Javadoc pages only repeat the first sentences of other pages.
            if not {"class-use", "index-files"} & set(path.parts):
                yield from cut_passages(paragraphs(path))


def _faq_headings() -> Iterator[str]:
    for path in debian.files("python3.11-doc", "faq/*.html"):
        for heading in lxml.html.parse(path).xpath("//h2 | //h3"):
            yield heading.text_content().rstrip("¶")
    for path in debian.files("perl-doc", "*faq*.pod"):
        for heading in re.findall(r"^=head2 (.*)", path.read_text(errors="replace"), re.MULTILINE):
            yield _strip_pod_markup(heading)


def _shuffled_lines(name: str, lines: Iterable[str]) -> list[str]:
    def write(path: Path) -> None:
        distinct = sorted(set(lines))
        random.Random(SEED).shuffle(distinct)
        path.write_text("".join(f"{line}\n" for line in distinct), encoding="utf-8")

    return cached(f"data/{name}.txt", write).read_text(encoding="utf-8").splitlines()


def passages() -> list[str]:
    """Distinct passages, shuffled, so that any prefix is a fair sample."""
    return _shuffled_lines("text", _all_passages())


def spliced(count: int) -> list[str]:
    """Synthetic: each is the first half of one passage and the second half of another."""
    halves = [(p[:at], p[at:]) for p in passages() for at in [p.find(" ", len(p) // 2)]]
    size = len(halves)
    return [halves[i % size][0] + halves[(i + i // size) % size][1] for i in range(count)]


def chapters(count: int) -> list[str]:
    """Synthetic: passages joined into texts of 100 kB."""
    stream = itertools.cycle(passages())
    return [" ".join(itertools.islice(stream, 400))[:100_000] for _ in range(count)]


def questions() -> list[str]:
    """The questions of the Python and Perl FAQs. Headings are in no passage."""
    headings = (" ".join(heading.split()) for heading in _faq_headings())
    return _shuffled_lines("questions", (text for text in headings if text.endswith("?")))
