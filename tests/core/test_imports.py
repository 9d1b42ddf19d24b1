import pytest

from cbjax.core.imports import on_first_use


def test_a_name_comes_from_its_module_and_another_is_no_attribute():
    attribute = on_first_use("cbjax.core", {"on_first_use": "imports"})
    assert attribute("on_first_use") is on_first_use
    with pytest.raises(AttributeError, match="has no attribute 'other'"):
        attribute("other")
