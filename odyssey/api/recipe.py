"""`load`, and a model's recipe. A cached library is found by its recipe, without parsing."""

import pickle
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar, Unpack

from odyssey import cache, frontend
from odyssey.api.builds import Built
from odyssey.api.model import Model, new_model
from odyssey.api.sources import (
    Keywords,
    Meaning,
    Names,
    Paths,
    meaning,
    names,
    on_deep_stack,
    options,
    paths,
    several,
)
from odyssey.diagnostics import UsageError
from odyssey.frontend.source.files import find
from odyssey.native.compile_flags import environment_flags
from odyssey.native.compiler import Compiler, find_compiler, python_abi
from odyssey.native.products import fingerprint

Item = TypeVar("Item")


@dataclass(frozen=True)
class Recipe:
    paths: tuple[Path, ...]
    options: frontend.Options
    head: str
    wrt: tuple[str, ...]
    of: tuple[str, ...]
    sizes: tuple[str, ...]
    checkpoints: tuple[str, ...]
    memory: str | int | None
    file_per_routine: bool
    meaning: Meaning
    setup: str
    compiler: Compiler
    included: tuple[Path, ...] = ()
    stamp: str = ""  # the fingerprint of the sources and the included files

    @property
    def is_fresh(self) -> bool:
        return self.meaning.fresh

    def build(self, mode: str) -> Built:
        return build(self, mode)


def load(
    sources: Paths,
    head: str,
    wrt: Names = (),
    of: Names = (),
    *,
    setup: str = "",
    sizes: Names = (),
    checkpoints: Names = (),
    memory: str | int | None = None,
    file_per_routine: bool = False,
    libraries: Paths = (),
    library_dirs: Paths = (),
    isolated: bool = False,
    **keywords: Unpack[Keywords],
) -> Model:
    """Compile the routine `head` as a function from the `wrt` variables to the `of` variables.

    Each derivative is generated and compiled on first use, and all is cached. `setup` names a
    routine that is called once, to fill COMMON. An `isolated` model runs in a child process.
    """
    how = options(keywords, environment_flags())
    how = replace(how, include_dirs=tuple(map(Path.absolute, how.include_dirs)))
    compiler = find_compiler(["-O2"], paths(libraries), paths(library_dirs))
    files = tuple(map(Path.absolute, paths(sources)))
    recipe = Recipe(
        files,
        how,
        head,
        names(wrt),
        names(of),
        several(sizes),
        several(checkpoints),
        memory,
        file_per_routine,
        meaning(keywords),
        setup,
        compiler,
    )
    return new_model(settle(recipe), isolated)


def _stamped(recipe: Recipe, included: tuple[Path, ...]) -> Recipe:
    files = [*find(recipe.paths, recipe.options.exclude), *included]
    return replace(recipe, included=included, stamp=fingerprint(files))


def _read(recipe: Recipe) -> frontend.Sources:
    return frontend.read(recipe.paths, recipe.options, [recipe.head, *filter(None, [recipe.setup])])


def _remembered(inputs: object, work: Callable[[], Item]) -> Item:
    """The result of the work, from the cache if it has one for these inputs."""
    key = cache.key(b"recipe", repr((inputs, python_abi())).encode())
    if (pickled := cache.fetch(key)) is None:
        pickled = pickle.dumps(on_deep_stack(work))
        cache.store(key, pickled)
        cache.trim()
    found: Item = pickle.loads(pickled)
    return found


def settle(recipe: Recipe) -> Recipe:
    """The recipe with its included files, and the fingerprint of the sources as they are now.

    Only parsing shows which files are included. An edited one may include others, hence the loop.
    """
    recipe = _stamped(recipe, ())
    while True:
        included = _remembered(recipe, partial(lambda at: _read(at).included, recipe))
        if set(included) <= set(recipe.included):
            return recipe
        recipe = _stamped(recipe, tuple(dict.fromkeys(recipe.included + included)))


def read_unchanged(recipe: Recipe) -> frontend.Sources:
    """The sources of a settled recipe. Raises if they have been edited since."""
    if _stamped(recipe, recipe.included) != recipe:
        raise UsageError("The sources have changed since the model was loaded. Load it again.")
    return _read(recipe)


def build(recipe: Recipe, mode: str) -> Built:
    """The library for one mode of a settled recipe."""

    def work() -> Built:
        from odyssey.api.explanation import explained
        from odyssey.driver import Request, memory_limit
        from odyssey.native.builder import Builder

        sources = read_unchanged(recipe)
        request = Request(
            recipe.head,
            recipe.wrt,
            recipe.of,
            sizes=recipe.sizes,
            checkpoints=recipe.checkpoints,
            memory=memory_limit(recipe.memory),
            file_per_routine=recipe.file_per_routine,
            **asdict(recipe.meaning),
        )
        builder = Builder(sources, recipe.options, request, recipe.setup, recipe.compiler)
        return explained(builder, mode)

    return _remembered((recipe, mode), work)
