"""Fails if modules of capsched import one another in a circle, even for types or in a function.

import-linter's own contract compares siblings, so it misses a circle through an `__init__.py`.
"""

from __future__ import annotations

import sys

import grimp


def circles(graph):
    """Each largest set of modules in which every one leads to every other."""
    upstream = {module: graph.find_upstream_modules(module) for module in graph.modules}
    found = {
        frozenset({module, *(other for other in reached if module in upstream[other])})
        for module, reached in upstream.items()
    }
    return sorted(sorted(modules) for modules in found if len(modules) > 1)


def main(package="capsched"):
    graph = grimp.build_graph(package, exclude_type_checking_imports=False, cache_dir=None)
    found = circles(graph)
    for modules in found:
        print("These imports form a circle:")
        for importer in modules:
            for imported in sorted(graph.find_modules_directly_imported_by(importer) & {*modules}):
                line = graph.get_import_details(importer=importer, imported=imported)[0]
                print(f"  {importer}:{line['line_number']} -> {imported}")
    print(f"Import circles among {len(graph.modules)} modules: {len(found)}")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
