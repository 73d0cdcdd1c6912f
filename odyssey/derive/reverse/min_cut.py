"""A minimum cut, by Dinic's algorithm. That of networkx would take a tenth of generation time."""

import math
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

SOURCE, SINK = 0, 1


def sink_side(edges: Iterable[tuple[int, int, int | None]]) -> set[int]:
    """The nodes beyond the minimum cut that is nearest the sink. A capacity of None is endless."""
    room: dict[int, dict[int, float]] = defaultdict(dict)  # what each edge can still carry
    for tail, head, capacity in edges:
        room[tail][head] = math.inf if capacity is None else capacity
        room[head].setdefault(tail, 0)
    while SOURCE in (distance := _distances_to_sink(room)):
        _saturate_shortest_paths(room, distance)
    return set(distance)


def _distances_to_sink(room: dict[int, dict[int, float]]) -> dict[int, int]:
    distance = {SINK: 0}
    for node in (pending := [SINK]):
        for tail in room[node]:
            if tail not in distance and room[tail][node] > 0:
                distance[tail] = distance[node] + 1
                pending.append(tail)
    return distance


def _saturate_shortest_paths(room: dict[int, dict[int, float]], distance: dict[int, int]) -> None:
    untried: dict[int, list[int]] = {}
    path = [SOURCE]
    while path:
        if (node := path[-1]) == SINK:
            flow = min(room[tail][head] for tail, head in pairwise(path))
            for tail, head in pairwise(path):
                room[tail][head] -= flow
                room[head][tail] += flow
            path = [SOURCE]
            continue
        if node not in untried:
            untried[node] = [
                head for head in room[node] if distance.get(head) == distance[node] - 1
            ]
        heads = untried[node]
        while heads and not (room[node][heads[-1]] > 0 and untried.get(heads[-1], True)):
            heads.pop()
        if heads:
            path.append(heads[-1])
        else:
            path.pop()
