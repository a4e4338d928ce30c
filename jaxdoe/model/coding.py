"""From written terms to columns of a model matrix: a categorical factor makes several."""

from itertools import combinations, groupby, product
from math import prod

from jaxdoe.data.expression import Node
from jaxdoe.data.factors import Factors
from jaxdoe.model.formula import MOST_TERMS, Term
from jaxdoe.model.monomials import Expression, Levels, Monomial


class Coding:
    """The atoms and monomials of these terms.

    `reads[atom]` lists the factors that an atom depends on, and `effects[column]` names the
    written term that a column belongs to.
    """

    def __init__(self, terms: list[Term], factors: Factors) -> None:
        self.factors = factors
        self.derived: list[Levels | Expression] = []
        self.labels = list(factors.names)
        self.reads: list[tuple[int, ...]] = [(k,) for k in range(len(factors.names))]
        self.monomials: list[Monomial] = []
        self.names: list[str] = []
        self.effects: list[str] = []
        self._first = {Node("column", (name,)): k for k, name in enumerate(factors.names)}
        self._levels = {Node("column", (factors.names[k],)): k for k in factors.levels}
        self._spanned: set[tuple[Monomial, frozenset[Node]]] = set()
        for node, column in self._levels.items():
            levels = factors.levels[column]
            labels = [f"{node}[{level}]" for level in levels[1:] + levels]
            self._first[node] = self._derive(Levels(column, len(levels)), labels, (column,))
        for parts, _ in factors.mixtures:
            if all((Node("column", (factors.names[k],)),) in terms for k in parts):
                # The components add up to an intercept, so no other term may bring one.
                self._spanned.add(((), frozenset()))
        for term in terms:
            self._add(term)

    def _derive(self, atoms: Levels | Expression, labels: list[str], reads: tuple[int, ...]) -> int:
        self.derived.append(atoms)
        self.labels += labels
        self.reads += [reads] * len(labels)
        return len(self.labels) - len(labels)

    def _atom(self, node: Node) -> int:
        if node not in self._first:
            columns = {name: self.factors.names.index(name) for name in node.columns()}
            for name, column in columns.items():
                if column in self.factors.levels:
                    raise ValueError(f"{node} needs numbers, but {name!r} is categorical.")
            label = str(node) if str(node).startswith(node.kind) else f"I({node})"
            atom = Expression(node, tuple(columns.items()))
            self._first[node] = self._derive(atom, [label], tuple(columns.values()))
        return self._first[node]

    def _add(self, term: Term) -> None:
        categorical = [node for node in term if node in self._levels]
        sizes = {node: len(self.factors.levels[self._levels[node]]) for node in categorical}
        if len(sizes) < len(categorical):
            node = max(categorical, key=categorical.count)
            raise ValueError(f"{str(node)!r} is categorical, so it has no powers.")
        for node, size in sizes.items():
            if size < 2:
                raise ValueError(f"{str(node)!r} has only one level, so no design can estimate it.")
        self._require_room(prod(sizes.values()) // 2 ** len(sizes) + 2 ** len(sizes) - 2)
        numeric = tuple(sorted(self._atom(node) for node in term if node not in sizes))
        effect = _name([str(n) if n in sizes else self.labels[self._atom(n)] for n in term])
        for coded in self._codings(numeric, categorical):
            choices = []
            for node in term:
                first = self._atom(node)
                if node not in sizes:
                    choices.append(range(first, first + 1))
                elif node in coded:
                    first += coded[node] * (sizes[node] - 1)
                    choices.append(range(first, first + sizes[node] - 1 + coded[node]))
            self._require_room(len(self.monomials) + prod(map(len, choices)))
            for atoms in product(*choices):
                self.monomials.append(tuple(sorted(atoms)))
                self.names.append(_name([self.labels[atom] for atom in atoms]))
                self.effects.append(effect)

    def _codings(self, numeric: Monomial, categorical: list[Node]) -> list[dict[Node, bool]]:
        """How to code a term so that it adds all that earlier terms lack, and nothing twice.

        The term spans one part for each subset of its categorical factors, in contrasts. Two new
        parts that differ by one factor are that factor's indicators (True), as in `catalyst - 1`.
        """
        codings: list[dict[Node, bool]] = []
        for size in range(len(categorical) + 1):
            for subset in combinations(categorical, size):
                if (numeric, frozenset(subset)) not in self._spanned:
                    self._spanned.add((numeric, frozenset(subset)))
                    codings.append(_merged(dict.fromkeys(subset, False), codings))
        return codings

    def _require_room(self, columns: int) -> None:
        if columns > MOST_TERMS:
            raise ValueError(f"The model has more than {MOST_TERMS:,} terms. Choose a smaller one.")


def _merged(coding: dict[Node, bool], earlier: list[dict[Node, bool]]) -> dict[Node, bool]:
    """`coding`, having absorbed from `earlier` each that lacks just one of its factors."""
    for node in [node for node, full in coding.items() if not full]:
        rest = {other: full for other, full in coding.items() if other != node}
        if rest in earlier:
            earlier.remove(rest)
            return _merged(coding | {node: True}, earlier)
    return coding


def _name(labels: list[str]) -> str:
    powers = [(label, len(list(run))) for label, run in groupby(sorted(labels, key=labels.index))]
    return ":".join(f"{label}^{k}" if k > 1 else label for label, k in powers) or "Intercept"
