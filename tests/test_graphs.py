"""Our graphs and partitions against networkx."""

import random

import networkx as nx
import pytest

from odyssey.graphs import Graph, Partition


def random_edges(seed):
    chance = random.Random(seed)
    nodes = range(chance.randint(1, 12))
    count = chance.randint(0, 2 * len(nodes))
    return nodes, [(chance.choice(nodes), chance.choice(nodes)) for _ in range(count)]


def test_random_graphs():
    for seed in range(200):
        nodes, edges = random_edges(seed)
        ours, truth = Graph(edges, nodes), nx.empty_graph(nodes, nx.DiGraph)
        truth.add_edges_from(edges)
        assert [*ours.edges()] == [*truth.edges]
        assert [*map(set, ours.components())] == [*nx.strongly_connected_components(truth)]
        assert ours.on_cycles() == {node for cycle in nx.simple_cycles(truth) for node in cycle}
        assert ours.shortest_paths(0) == nx.single_source_shortest_path(truth, 0)
        assert ours.descendants(0) - {0} == nx.descendants(truth, 0)
        assert ours.reversed().descendants(0) - {0} == nx.ancestors(truth, 0)


def test_random_partitions():
    for seed in range(200):
        _, edges = random_edges(seed)
        ours, truth = Partition(edges), [*nx.connected_components(nx.Graph(edges))]
        assert sorted(map(sorted, ours.classes())) == sorted(map(sorted, truth))
        assert all(len({*map(ours.leader, members)}) == 1 for members in truth)
        assert ours[-1] == [-1]


@pytest.mark.parametrize("is_closed", [False, True])
def test_a_long_chain_needs_no_deep_stack(is_closed):
    edges = [(k, k + 1) for k in range(20_000)] + [(20_000, 0)] * is_closed
    assert len(Graph(edges).components()) == (1 if is_closed else 20_001)
