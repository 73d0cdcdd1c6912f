"""Graphs in Graphviz's language. Active routines and variables are filled."""

from odyssey.driver.facts import Analysis

ACTIVE = ' [style=filled, fillcolor="#cfe3ff"]'


def calls(analysis: Analysis) -> str:
    """An edge from each caller to its callee. A routine without source is dashed."""
    lines = []
    for name in sorted(analysis.graph):
        facts = analysis.routines.get(name)
        style = " [style=dashed]" if facts is None else ACTIVE if facts.active else ""
        lines.append(f"{quoted(name)}{style}")
    lines += (f"{quoted(a)} -> {quoted(b)}" for a, b in sorted(analysis.graph.edges))
    return digraph("calls", lines)


def dependencies(analysis: Analysis) -> str:
    """A box for each routine, with an edge from a variable to each that depends on it."""
    lines, graphs = [], analysis.dependencies()
    for routine, facts in sorted(analysis.routines.items()):
        nodes = {name: quoted(f"{routine}:{name}") for name in sorted(graphs[routine])}
        active = set(facts.active)
        lines += [f"subgraph {quoted(f'cluster_{routine}')} {{", f"  label={quoted(routine)}"]
        for name, node in nodes.items():
            lines.append(f"  {node} [label={quoted(name)}]{ACTIVE if name in active else ''}")
        lines += (f"  {nodes[a]} -> {nodes[b]}" for a, b in sorted(graphs[routine].edges))
        lines.append("}")
    return digraph("dependencies", lines)


def digraph(name: str, lines: list[str]) -> str:
    body = "".join(f"  {line}\n" for line in ["rankdir=LR", "node [shape=box]", *lines])
    return f"digraph {name} {{\n{body}}}"


def quoted(text: str) -> str:
    """Graphviz would take `\\n` for a new line, and `&lt;` for `<`."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'
