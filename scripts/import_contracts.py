"""An import-linter contract that forbids cycles between modules.

The built-in `acyclic_siblings` contract treats each subpackage as one unit, which is too coarse.
"""

from graphlib import CycleError, TopologicalSorter
from typing import Any, cast

from grimp import ImportGraph
from importlinter import Contract, ContractCheck, fields, output


class NoCycles(Contract):
    packages = fields.ListField(subfield=fields.StringField())

    def check(self, graph: ImportGraph, verbose: bool, **kwargs: Any) -> ContractCheck:
        imports = {
            module: sorted(graph.find_modules_directly_imported_by(module))
            for package in cast(list[str], self.packages)
            for module in sorted({package, *graph.find_descendants(package)})
        }
        try:
            TopologicalSorter(imports).prepare()
        except CycleError as error:
            return ContractCheck(kept=False, metadata={"cycle": error.args[1][::-1]})
        return ContractCheck(kept=True)

    def render_broken_contract(self, check: ContractCheck) -> None:
        output.print_error(" -> ".join(check.metadata["cycle"]))
