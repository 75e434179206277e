"""The script that starts each interpreter in a sandbox: `boot.py ROLE SETTINGS_JSON`."""

# ruff: noqa: E402
import sys

del sys.path[0]  # Our own folder: candidates must not be able to import from it.

import json
import os
import site
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location


class NamedModules:
    """Finds exactly the modules that the host named, without opening the folders around them."""

    def __init__(self, locations: dict[str, str], versions: dict[str, str]) -> None:
        self._locations = locations
        self._versions = versions

    def find_distributions(self, context: object) -> list[object]:
        """Packages ask `importlib.metadata` for their own and each other's versions."""
        from importlib.metadata import Distribution

        def known(name: str, version: str) -> object:
            files = {"METADATA": f"Name: {name}\nVersion: {version}\n"}
            members = {"read_text": staticmethod(files.get), "locate_file": staticmethod(str)}
            return type("Named", (Distribution,), members)()

        def folded(name: str) -> str:
            return name.lower().replace("_", "-").replace(".", "-")

        wanted = getattr(context, "name", None)
        listed = self._versions.items()
        return [known(*each) for each in listed if not wanted or folded(each[0]) == folded(wanted)]

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        location = self._locations.get(name)
        if location is None:
            return None
        if not os.path.isdir(location):
            return spec_from_file_location(name, location)
        init = os.path.join(location, "__init__.py")
        if os.path.exists(init):
            return spec_from_file_location(name, init)
        namespace = ModuleSpec(name, None, is_package=True)
        namespace.submodule_search_locations = [location]
        return namespace


if __name__ == "__main__":
    role, settings = sys.argv[1], json.loads(sys.argv[2])
    site.setquit()  # `exit` and `quit`, which -S leaves out.
    sys.meta_path.insert(0, NamedModules(settings["modules"], settings["versions"]))
    import_module(f"ksweep_runner.{role}").main(settings)
