"""The rules of docs/architecture.md: layers, class depth, privacy, start-up cost and docstrings."""

import ast
import graphlib
import importlib
import inspect
import subprocess
import sys
from collections import Counter
from functools import cached_property
from pathlib import Path

import pytest

import fastw2v

# "" is the package's own `__init__`.
LAYERS = [
    *("_pickle_paths", "_native", "_runtime", "io", "text", "counts", "vectors", "analysis"),
    *("parameters", "training", "backends", "distributed", "models", ""),
    *("sklearn", "compat", "cli", "__main__"),
]
# Besides `distributed`: the functions that accept `comm`, and what they hand it to.
MPI_MODULES = {
    *("text.corpus", "text.documents", "text.sharding"),
    *("counts.cooccurrence", "counts.sharding", "cli.mpi"),
}
PUBLIC_MODULES = ["fastw2v", "fastw2v.sklearn", "fastw2v.compat", "fastw2v.compat.glove_python"]
NAMED_TUPLE_API = {"_replace", "_asdict", "_fields", "_make"}

ROOT = Path(fastw2v.__file__).parent


def get_module_name(path):
    return ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")


TREES = {get_module_name(path): ast.parse(path.read_bytes()) for path in sorted(ROOT.rglob("*.py"))}


def find_imports(module):
    """Returns the package's modules that `module` imports, in functions and for typing too."""
    imports = set()
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            imports |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            imports |= {name if name in TREES else node.module for name in names}
    return {name for name in imports if name.partition(".")[0] == "fastw2v"}


def get_layer(module):
    return LAYERS.index([*module.split("."), ""][1])


def test_packages_import_only_earlier_layers():
    edges = ((module, other) for module in TREES for other in find_imports(module))
    assert [edge for edge in edges if get_layer(edge[1]) > get_layer(edge[0])] == []


def test_imports_have_no_cycle():
    sorter = graphlib.TopologicalSorter({module: find_imports(module) for module in TREES})
    assert set(sorter.static_order()) >= set(TREES)


def test_internal_imports_have_no_alias():
    aliases = [
        (module, alias.asname)
        for module, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
        if alias.asname and (getattr(node, "module", None) or alias.name).startswith("fastw2v")
    ]
    assert aliases == []


def test_communicator_is_confined_to_sharding_modules():
    importers = {
        module.removeprefix("fastw2v.")
        for module in TREES
        if "fastw2v._runtime.communicator" in find_imports(module)
    }
    assert {name for name in importers if not name.startswith("distributed.")} <= MPI_MODULES


def test_private_members_are_used_only_by_their_module():
    """An instance of the module's own classes may be accessed, as in a class method."""
    violations = []
    for module, tree in TREES.items():
        nodes = list(ast.walk(tree))
        attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
        own_accesses = [
            node for node in attributes if ast.unparse(node.value) in ("self", "cls", "super()")
        ]
        own_names = {node.attr for node in own_accesses} | NAMED_TUPLE_API
        own_names |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
        own_names |= {node.id for node in nodes if isinstance(node, ast.Name)}
        violations += [
            f"{module}: {ast.unparse(node)}"
            for node in attributes
            if node.attr.startswith("_") and not node.attr.endswith("__")
            if node.attr not in own_names and ast.unparse(node.value) not in sys.stdlib_module_names
        ]
    assert violations == []


def test_directories_have_at_most_18_modules():
    modules = {path.parent / path.name.partition(".")[0] for path in ROOT.rglob("*.py*")}
    sizes = Counter(path.parent for path in modules if path.parent.name != "__pycache__")
    assert {directory: size for directory, size in sizes.items() if size > 18} == {}


def test_every_module_has_docstring():
    assert [name for name, tree in TREES.items() if not ast.get_docstring(tree)] == []


def list_public_objects(module_name):
    module = importlib.import_module(module_name)
    defined = [
        name
        for name, value in vars(module).items()
        if getattr(value, "__module__", "") == module_name
    ]
    names = [name for name in getattr(module, "__all__", defined) if not name.startswith("_")]
    return [value for name in names if callable(value := getattr(module, name))]


def list_own_bases(value):
    return [base for base in getattr(value, "__mro__", ()) if base.__module__.startswith("fastw2v")]


@pytest.mark.parametrize("module_name", PUBLIC_MODULES)
def test_public_classes_have_at_most_three_own_classes_in_mro(module_name):
    """gensim's interface makes FastText and Doc2Vec subclasses of Word2Vec, which adds one."""
    deep = {
        cls: count
        for cls in list_public_objects(module_name)
        if (count := len(list_own_bases(cls))) > 3
    }
    assert deep.items() <= {fastw2v.FastText: 4, fastw2v.Doc2Vec: 4}.items()


@pytest.mark.parametrize("module_name", PUBLIC_MODULES)
def test_every_public_name_has_docstring(module_name):
    objects = {value.__name__: value for value in list_public_objects(module_name)}
    assert objects
    for class_name, cls in list(objects.items()):
        for name in (name for base in list_own_bases(cls) for name in vars(base)):
            member = inspect.getattr_static(cls, name)
            is_code = inspect.isroutine(member) or isinstance(member, property | cached_property)
            if is_code and not name.startswith("_"):
                objects[f"{class_name}.{name}"] = member
    assert [name for name, value in objects.items() if not value.__doc__] == []


def test_command_imports_only_numpy_at_start():
    program = """
import contextlib, sys, numpy
before = set(sys.modules)
from fastw2v.cli import main
with contextlib.suppress(SystemExit):
    main(["--help"])
print(*set(sys.modules) - before, file=sys.stderr)
"""
    run = subprocess.run(
        [sys.executable, "-c", program], cwd=ROOT.parent, capture_output=True, text=True, check=True
    )
    modules = set(run.stderr.split())
    packages = {name.partition(".")[0] for name in modules if not name.startswith("_")}
    assert packages - sys.stdlib_module_names - {"numpy", "cython_runtime"} == {"fastw2v"}
    assert not modules & {"numpy.random", "concurrent.futures", "zipfile"}
