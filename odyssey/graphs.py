"""Directed graphs and partitions, in which all order is that of insertion.

networkx has these, but importing it takes a tenth of the time of a run after an edit.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Iterator
from typing import Generic, TypeVar

Node = TypeVar("Node", bound=Hashable)


class Graph(Generic[Node]):
    def __init__(self, edges: Iterable[tuple[Node, Node]] = (), nodes: Iterable[Node] = ()) -> None:
        self._after: dict[Node, dict[Node, None]] = {node: {} for node in nodes}
        self._before: dict[Node, dict[Node, None]] = {node: {} for node in self._after}
        self.add_edges(edges)

    def add_edges(self, edges: Iterable[tuple[Node, Node]]) -> None:
        for edge in edges:
            for node in edge:
                if node not in self._after:
                    self._after[node], self._before[node] = {}, {}
            source, target = edge
            self._after[source][target] = self._before[target][source] = None

    def __iter__(self) -> Iterator[Node]:
        return iter(self._after)

    def __contains__(self, node: object) -> bool:
        return node in self._after

    def __getitem__(self, node: Node) -> Collection[Node]:
        """Its successors."""
        return self._after.get(node, ())

    def predecessors(self, node: Node) -> Collection[Node]:
        return self._before.get(node, ())

    def edges(self) -> Iterator[tuple[Node, Node]]:
        return ((source, target) for source, targets in self._after.items() for target in targets)

    def reversed(self) -> Graph[Node]:
        """A view."""
        other = Graph[Node]()
        other._after, other._before = self._before, self._after
        return other

    def reached(self, starts: Iterable[Node]) -> dict[Node, Node]:
        """These and all that they lead to, nearest first, each with the node before it."""
        parents = {start: start for start in starts}
        queue = [*parents]
        for node in queue:
            for target in self[node]:
                if target not in parents:
                    parents[target] = node
                    queue.append(target)
        return parents

    def descendants(self, node: Node) -> set[Node]:
        """It is among them only if it is on a cycle."""
        return {*self.reached(self[node])}

    def shortest_paths(self, start: Node) -> dict[Node, list[Node]]:
        paths: dict[Node, list[Node]] = {}
        for node, parent in self.reached([start]).items():
            paths[node] = [*paths.get(parent, ()), node]
        return paths

    def components(self) -> list[list[Node]]:
        """The strongly connected ones, each after all that it leads to, by Kosaraju's algorithm."""
        backwards, done, found = self.reversed(), set[Node](), []
        for root in reversed(self._postorder(self, set())):
            if group := backwards._postorder([root], done):
                found.append(group)
        return found[::-1]

    def is_cycle(self, component: list[Node]) -> bool:
        return len(component) > 1 or component[0] in self[component[0]]

    def on_cycles(self) -> set[Node]:
        return {node for group in self.components() if self.is_cycle(group) for node in group}

    def _postorder(self, roots: Iterable[Node], seen: set[Node]) -> list[Node]:
        """Without recursion, as chains of calls may be long."""
        order, path, pending = [], list[Node](), [iter(roots)]
        while pending:
            for node in pending[-1]:
                if node not in seen:
                    seen.add(node)
                    path.append(node)
                    pending.append(iter(self[node]))
                    break
            else:
                pending.pop()
                order += [path.pop()] if path else []
        return order


class Partition(Generic[Node]):
    """Each node is alone in its class until it is joined to another."""

    def __init__(self, groups: Iterable[Iterable[Node]] = ()) -> None:
        self._class_of: dict[Node, list[Node]] = {}
        for group in groups:
            self.join(*group)

    def join(self, *nodes: Node) -> None:
        classes = {self.leader(node): self._class_of.setdefault(node, [node]) for node in nodes}
        largest = max(classes.values(), key=len, default=[])
        for other in classes.values():
            if other is not largest:
                largest += other
                self._class_of.update(dict.fromkeys(other, largest))

    def __getitem__(self, node: Node) -> list[Node]:
        """Its class."""
        return self._class_of.get(node) or [node]

    def leader(self, node: Node) -> Node:
        """The member that stands for its class."""
        return self[node][0]

    def classes(self) -> list[list[Node]]:
        return [*{members[0]: members for members in self._class_of.values()}.values()]
