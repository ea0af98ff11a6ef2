"""Rust files as syntax trees, without their comments, the text of their strings, or their tests."""

import re
from collections.abc import Iterator

import tree_sitter_rust
from tree_sitter import Language, Node, Parser

PARSER = Parser(Language(tree_sitter_rust.language()))
COMMENTS = {"line_comment", "block_comment"}
LITERALS = {"string_literal", "raw_string_literal", "char_literal"}
# An attribute that keeps its item out of every build but a test's, with its spaces taken out.
TEST_ONLY = re.compile(r"#!?\[(test|cfg\(test\)|cfg\(all\(([^()]*,)?test(,.*)?\)\))\]")


def parse(source: bytes) -> Node:
    return PARSER.parse(source).root_node


def text(node: Node) -> str:
    return (node.text or b"").decode()


def tokens(node: Node) -> Iterator[Node]:
    """Every token but the comments. A string is one token."""
    if node.type in COMMENTS:
        return
    if node.type in LITERALS or not node.children:
        yield node
        return
    for child in node.children:
        yield from tokens(child)


def attributes(item: Node) -> Iterator[Node]:
    """The attributes and comments that stand before an item, nearest first."""
    before = item.prev_sibling
    while before and (before.type == "attribute_item" or before.type in COMMENTS):
        yield before
        before = before.prev_sibling


def test_spans(node: Node) -> Iterator[tuple[int, int]]:
    """The ranges of bytes that only tests compile."""
    is_test = False
    for child in node.named_children:
        if child.type in ("attribute_item", "inner_attribute_item"):
            is_test |= bool(TEST_ONLY.fullmatch("".join(text(child).split())))
            if is_test and child.type == "inner_attribute_item":
                yield child.start_byte, node.end_byte - (node.parent is not None)
                return
        elif is_test and child.type not in COMMENTS:
            is_test = False
            yield min(before.start_byte for before in attributes(child)), child.end_byte
        else:
            yield from test_spans(child)


def without_tests(source: bytes) -> bytes:
    """The source with its test code cut out, and every other line at its own number."""
    for start, end in sorted(test_spans(parse(source)), reverse=True):
        source = source[:start] + b"\n" * source.count(b"\n", start, end) + source[end:]
    return source
