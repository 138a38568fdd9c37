"""Most validation scripts are too slow to run here, but importing them detects broken renames."""

from importlib import import_module
from pkgutil import iter_modules

import pytest

import validation


@pytest.mark.parametrize("name", [module.name for module in iter_modules(validation.__path__)])
def test_each_script_imports_and_has_a_docstring(name):
    assert import_module(f"validation.{name}").__doc__
