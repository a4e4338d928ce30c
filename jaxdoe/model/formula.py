"""Formulas such as "a + b + a:b + a^2 + log(c)". formulaic parses them; it evaluates nothing."""

from collections.abc import Sequence, Sized
from typing import Any

from jaxdoe.data.expression import MOST_NESTING, Node, Reader
from jaxdoe.model.response import read_left_side

MOST_TERMS = 2000
_MOST_POWER = 20
_MOST_STEPS = 250_000

Term = tuple[Node, ...]
"""The pieces that a term multiplies, a piece repeated for a power. The intercept is ()."""


def parse_formula(formula: str, names: Sequence[str]) -> list[Term]:
    """The terms in written order, after the intercept if there is one.

    >>> [":".join(map(str, term)) for term in parse_formula("(a + b)^2 + a^2 - 1", ["a", "b"])]
    ['a', 'b', 'a:b', 'a:a']
    """
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    reader = Reader(formula, names, "formula")
    parser = DefaultFormulaParser(feature_flags=DefaultFormulaParser.FeatureFlags.NONE)
    left, text = read_left_side(formula), reader.text.rpartition("~")[2]
    try:
        tree = parser.parse(text, target=parser.Target.AST)
    except (FormulaicError, SyntaxError, ValueError, RecursionError, MemoryError, AttributeError):
        raise reader.error("its brackets or operators do not match up.") from None
    terms = _Algebra(reader, left.name if left else None).terms(tree, 0)
    if not (terms and text.strip()):
        raise reader.error("it has no term.")
    if left and any(left.name in node.columns() for term in terms for node in term):
        raise reader.error(f"{left.name!r} is its response, so it cannot be a factor too.")
    return sorted(terms, key=bool)


class _Algebra:
    """Wilkinson's operators, as in R, except that a power of one term is a real power."""

    def __init__(self, reader: Reader, response: str | None) -> None:
        self.reader, self.response, self.steps = reader, response, 0

    def terms(self, tree: Any, depth: int) -> list[Term]:
        if depth > MOST_NESTING:
            raise self.reader.error(f"it is nested more than {MOST_NESTING} deep.")
        if not hasattr(tree, "operator"):
            return [self._leaf(tree)]
        # A long sum leans left in the tree; walking down its side keeps the recursion shallow.
        summands = []
        while hasattr(tree, "operator") and tree.operator.symbol in "+-" and len(tree.args) == 2:
            summands.append((tree.operator.symbol, tree.args[1]))
            tree = tree.args[0]
        terms = self.terms(tree, depth + 1) if summands else self._operation(tree, depth + 1)
        kept = {_key(term): term for term in terms}
        for sign, summand in reversed(summands):
            for term in self.terms(summand, depth + 1):
                if sign == "+":
                    kept.setdefault(_key(term), term)
                else:
                    kept.pop(_key(term), None)
        self._limited(kept, len(kept))
        return list(kept.values())

    def _operation(self, tree: Any, depth: int) -> list[Term]:
        symbol = tree.operator.symbol
        if symbol == ".":
            return [(Node("column", (n,)),) for n in self.reader.names if n != self.response]
        left = self.terms(tree.args[0], depth)
        if symbol in "+-":
            return left if symbol == "+" else []
        if symbol == "**":
            return self._power(left, getattr(tree.args[1], "token", ""))
        if symbol not in (":", "*"):
            raise self.reader.error(f"for {symbol} as arithmetic, write I(a {symbol} b).")
        right = self.terms(tree.args[1], depth)
        return (left + right) * (symbol == "*") + self._crossed(left, right)

    def _power(self, terms: list[Term], exponent: str) -> list[Term]:
        if not (exponent.isdecimal() and len(exponent) < 3 and 1 <= int(exponent) <= _MOST_POWER):
            raise self.reader.error(
                f"^ needs a whole number from 1 to {_MOST_POWER}. For others, write I(a^0.5)."
            )
        if len(terms) == 1:
            return [self._modest(terms[0] * int(exponent))]
        result = terms
        for _ in range(int(exponent) - 1):
            result = list({_key(t): t for t in result + self._crossed(result, terms)}.values())
        return result

    def _crossed(self, left: list[Term], right: list[Term]) -> list[Term]:
        crossed: dict[Any, Term] = {}
        for a in left:
            for b in right:
                # As in R, a:a is a; a:a^2 keeps the higher power.
                extra = [x for k, x in enumerate(b) if b[: k + 1].count(x) > a.count(x)]
                crossed.setdefault(_key(term := self._modest((*a, *extra))), term)
            self._limited(crossed, len(right))
        return list(crossed.values())

    def _leaf(self, token: Any) -> Term:
        if token.token == "1":
            return ()
        node = self.reader.node(self.reader.parse(token.token))
        if not any(node.columns()):
            raise self.reader.error(f"{node} is no term. For arithmetic, write I(2*a).")
        return self._pieces(node)

    def _pieces(self, node: Node) -> Term:
        """Take products and whole powers apart, so that I(a*b) is a:b and I(a**2) is a^2."""
        if node.kind == "*" and all(any(part.columns()) for part in node.parts):
            return self._modest(self._pieces(node.parts[0]) + self._pieces(node.parts[1]))
        if node.kind == "^" and (power := node.parts[1].whole_number()):
            return self._modest(self._pieces(node.parts[0]) * power)
        return (node,)

    def _modest(self, term: Term) -> Term:
        if len(term) > _MOST_POWER:
            raise self.reader.error(f"a term multiplies more than {_MOST_POWER} values.")
        return term

    def _limited(self, terms: Sized, steps: int) -> None:
        """Terms that cancel or repeat cost time without adding up, so the steps count too."""
        if len(terms) > MOST_TERMS:
            raise self.reader.error(f"it has more than {MOST_TERMS:,} terms.")
        self.steps += steps
        if self.steps > _MOST_STEPS:
            raise self.reader.error(
                f"multiplying it out takes more than {_MOST_STEPS:,} steps. Simplify it."
            )


def _key(term: Term) -> frozenset[tuple[Node, int]]:
    return frozenset((piece, term.count(piece)) for piece in term)
